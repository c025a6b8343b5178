// A stand-in for libtorch_cuda.so, which tests/suite/stand_in.rs compiles and loads.
//
// Its tensors are labelled cuda:0 but live in host memory, and libtorch's CPU kernels do the work. It refuses operands
// on two devices, as a GPU does, and counts what makes a GPU slow. It cannot show speed, a GPU's rounding, or an
// operation that has no CUDA kernel.
//
//     STAND_IN_FREE_BYTES=N    a card with little memory
//     STAND_IN_NO_KERNELS=1    a card that libtorch was not compiled for: copies work, and nothing else
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <map>
#include <mutex>
#include <set>

// `Counts` in stand_in.rs has the same fields.
struct Counts {
    uint64_t launches;  // Operations that are not views
    uint64_t uploads;
    uint64_t waits;  // Downloads, scalars, and sizes that depend on data
    uint64_t bytes;  // Copied either way
};

namespace {

const c10::Device GPU(c10::kCUDA, 0);
const c10::Device HOST(c10::kCPU);
const uint64_t UNLIMITED = UINT64_MAX;

uint64_t from_environment(const char* name, uint64_t otherwise) {
    const char* given = std::getenv(name);
    return given ? std::strtoull(given, nullptr, 10) : otherwise;
}

std::recursive_mutex lock;
Counts counts;
uint64_t capacity = from_environment("STAND_IN_FREE_BYTES", UNLIMITED);
const bool has_kernels = !from_environment("STAND_IN_NO_KERNELS", 0);
// Never destroyed, since libtorch may be gone by then.
auto& storages = *new std::map<const c10::StorageImpl*, c10::weak_intrusive_ptr<c10::StorageImpl>>;

struct Fields : c10::TensorImpl {
    using TensorImpl::device_opt_;
};

void label(const at::Tensor& tensor, c10::Device device) {
    c10::TensorImpl* impl = tensor.unsafeGetTensorImpl();
    impl->_change_backend_component_keys(device);
    impl->*(&Fields::device_opt_) = device;
    impl->storage().unsafeGetStorageImpl()->_mutable_data_ptr_no_checks().unsafe_set_device(device);
}

template <class Visit>
void each_tensor(const c10::IValue& value, Visit&& visit) {
    if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
    if (value.isList())
        for (const c10::IValue& element : value.toListRef()) each_tensor(element, visit);
}

bool is_among(const std::string& name, std::initializer_list<const char*> names) {
    return std::any_of(names.begin(), names.end(), [&](const char* other) { return name == other; });
}

// Whether the host must wait for a value, or for the size of the result.
bool waits(const std::string& name, c10::ArrayRef<c10::IValue> arguments) {
    if (name == "repeat_interleave") return arguments.back().isNone();
    bool has_mask = false;
    if (name == "index")
        each_tensor(arguments[1], [&](const at::Tensor& index) { has_mask |= index.scalar_type() == at::kBool; });
    return has_mask || is_among(name, {"_local_scalar_dense", "nonzero", "masked_select", "equal", "_unique2",
                                       "unique_dim", "unique_consecutive", "bincount"});
}

void count(const c10::FunctionSchema& schema, const std::string& name, c10::ArrayRef<c10::IValue> arguments) {
    if (name == "copy_" && arguments[0].toTensor().is_cpu() != arguments[1].toTensor().is_cpu()) {
        const at::Tensor& source = arguments[1].toTensor();
        (source.is_cpu() ? counts.uploads : counts.waits)++;
        counts.bytes += source.nbytes();
        return;
    }
    counts.waits += waits(name, arguments);
    const c10::AliasInfo* alias = schema.returns().empty() ? nullptr : schema.returns()[0].alias_info();
    const bool is_view = alias && !alias->isWrite();
    if (is_view || is_among(name, {"empty", "empty_strided", "resize_", "set_"})) return;
    TORCH_CHECK(has_kernels, "CUDA error: no kernel image is available for execution on the device\n"
                             "CUDA kernel errors might be asynchronously reported at some other API call");
    counts.launches++;
}

// Takes memory for a result, and fails in libtorch's words if there is none.
void hold(const at::Tensor& tensor) {
    const c10::Storage& storage = tensor.storage();
    if (capacity == UNLIMITED || !storages.emplace(storage.unsafeGetStorageImpl(), storage.getWeakStorageImpl()).second)
        return;
    uint64_t used = 0;
    for (auto held = storages.begin(); held != storages.end();) {
        const auto alive = held->second.lock();
        used += alive ? alive->nbytes() : 0;
        held = alive ? std::next(held) : storages.erase(held);
    }
    TORCH_CHECK_WITH(OutOfMemoryError, used <= capacity, "CUDA out of memory. Tried to allocate ", storage.nbytes(),
                     " bytes. GPU 0 has a total capacity of ", capacity, " bytes. See the documentation");
}

void run_on_host(const c10::OperatorHandle& operation, torch::jit::Stack* stack) {
    std::lock_guard guard(lock);
    const c10::FunctionSchema& schema = operation.schema();
    const std::string name = schema.name().substr(schema.name().find("::") + 2);
    const size_t first = stack->size() - schema.arguments().size();
    count(schema, name, c10::ArrayRef<c10::IValue>(*stack).slice(first));

    std::vector<at::Tensor> on_device;
    std::set<const c10::TensorImpl*> on_host;
    for (size_t at = first; at < stack->size(); at++) {
        c10::IValue& argument = (*stack)[at];
        const std::string& role = schema.arguments()[at - first].name();
        const bool is_index = role == "indices" && is_among(name, {"index", "_index_put_impl_"});
        if (argument.isDevice()) argument = HOST;
        each_tensor(argument, [&](const at::Tensor& tensor) {
            if (tensor.is_cuda()) return on_device.push_back(tensor);
            TORCH_CHECK(name == "copy_" || is_index || tensor.dim() == 0,
                        "Expected all tensors to be on the same device, but `", role, "` of ", name, " is on the CPU");
            on_host.insert(tensor.unsafeGetTensorImpl());
        });
    }

    for (const at::Tensor& tensor : on_device) label(tensor, HOST);
    auto restore = c10::make_scope_exit([&] {
        for (const at::Tensor& tensor : on_device) label(tensor, GPU);
    });
    {
        at::AutoDispatchBelowADInplaceOrView below_autograd;
        operation.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
    }
    for (size_t at = first; at < stack->size(); at++)
        each_tensor((*stack)[at], [&](const at::Tensor& result) {
            if (on_host.count(result.unsafeGetTensorImpl())) return;
            TORCH_CHECK(result.layout() == c10::kStrided, "the stand-in has no sparse tensors");
            on_device.push_back(result);
            hold(result);
        });
}

struct OneDevice final : c10::impl::DeviceGuardImplInterface {
    c10::DeviceType type() const override { return c10::kCUDA; }
    c10::Device exchangeDevice(c10::Device) const override { return GPU; }
    c10::Device getDevice() const override { return GPU; }
    void setDevice(c10::Device) const override {}
    void uncheckedSetDevice(c10::Device) const noexcept override {}
    c10::Stream getStream(c10::Device) const noexcept override { return c10::Stream(c10::Stream::DEFAULT, GPU); }
    c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
    c10::Stream exchangeStream(c10::Stream stream) const noexcept override { return stream; }
    c10::DeviceIndex deviceCount() const noexcept override { return 1; }
    void record(void**, const c10::Stream&, const c10::DeviceIndex, const c10::EventFlag) const override {}
    void block(void*, const c10::Stream&) const override {}
    bool queryEvent(void*) const override { return true; }
    bool queryStream(const c10::Stream&) const override { return true; }
    void synchronizeStream(const c10::Stream&) const override { counts.waits++; }
    void synchronizeDevice(const c10::DeviceIndex) const override { counts.waits++; }
};
C10_REGISTER_GUARD_IMPL(CUDA, OneDevice);

// A backend fallback would lose to libtorch's composite kernels, so each operation is registered by name.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
        if (name.getNamespace() != "aten") continue;
        if (name.name == "aten::copy_" || dispatcher.findOp(name)->hasKernelForDispatchKey(c10::DispatchKey::CPU))
            library.impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<&run_on_host>());
    }
}

}  // namespace

// It has no generator: tchrec never uses libtorch's, so a draw on the device is an error.
namespace at {
struct CUDAHooks final : CUDAHooksInterface {
    CUDAHooks(CUDAHooksArgs) {}
    void init() const override {}
    bool hasCUDA() const override { return true; }
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return true; }
    bool hasPrimaryContext(DeviceIndex) const override { return true; }
    int getNumGPUs() const override { return 1; }
    DeviceIndex deviceCount() const override { return 1; }
    DeviceIndex getCurrentDevice() const override { return 0; }
    void deviceSynchronize(DeviceIndex) const override { counts.waits++; }
};
REGISTER_CUDA_HOOKS(CUDAHooks);
}  // namespace at

extern "C" Counts stand_in_counts() {
    std::lock_guard guard(lock);
    return counts;
}

// As when another program takes the card's memory. What was allocated without a limit is not counted.
extern "C" void stand_in_set_free_bytes(uint64_t bytes) {
    std::lock_guard guard(lock);
    capacity = bytes;
}
