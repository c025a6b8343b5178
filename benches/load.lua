-- For wrk: sends the requests of a file in turn, each a path and perhaps a body, and prints its figures as JSON.
local requests = {}
local sent = 0

function init(arguments)
  for line in io.lines(arguments[1]) do
    local path, body = line:match("(%S+) ?(.*)")
    requests[#requests + 1] = body == "" and wrk.format("GET", path) or wrk.format("POST", path, nil, body)
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('{"requests": %d, "seconds": %f, "p99_ms": %f, "failures": %d}\n', summary.requests,
    summary.duration / 1e6, latency:percentile(99) / 1e3, errors.status + errors.read + errors.write + errors.timeout))
end
