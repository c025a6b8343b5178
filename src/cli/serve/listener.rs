//! Connections, their limits, and an orderly end.

use super::{
    reply::{Refusal, Reply},
    routes::Service,
};
use anyhow::Result;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::{
    Request, StatusCode,
    body::{Body, Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::timeout,
};

const LARGEST_BODY: usize = 1 << 20;
const LARGEST_HEAD: usize = 1 << 16;
/// For a request's head, for its body, and for a client that reads nothing.
const PATIENCE: Duration = Duration::from_secs(10);
/// Further ones wait their turn. This is under the usual limit of 1,024 open files.
const MOST_CONNECTIONS: usize = 900;
/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(50);
/// Threads for each core, so that a few slow requests do not hold up the quick ones.
const WORKERS_A_CORE: usize = 2;

/// Becomes true on SIGTERM or Ctrl-C. A second one ends the process at once.
pub fn stop_signals() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, stop.clone())?;
        signal_hook::flag::register(signal, stop.clone())?;
    }
    Ok(stop)
}

/// Answers until `stop`, and then finishes the requests in hand.
pub fn serve(socket: std::net::TcpListener, stop: Arc<AtomicBool>, service: Service) -> Result<()> {
    socket.set_nonblocking(true)?;
    let workers = WORKERS_A_CORE * rayon::current_num_threads();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    runtime.block_on(async {
        let listener = TcpListener::from_std(socket)?;
        let service = Arc::new(service);
        let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        let open = GracefulShutdown::new();
        while !stop.load(Ordering::Relaxed) {
            let Ok(place) = timeout(TICK, places.clone().acquire_owned()).await else { continue };
            match timeout(TICK, listener.accept()).await {
                Ok(Ok((stream, _))) => {
                    let connection = open.watch(connection(stream, service.clone()));
                    tokio::spawn(async move { drop((connection.await, place)) });
                }
                // Such as too many open files, which passes.
                Ok(Err(_)) => tokio::time::sleep(TICK).await,
                Err(_) => {}
            }
        }
        drop(listener);
        let _ = timeout(3 * PATIENCE, open.shutdown()).await;
        Ok(())
    })
}

fn connection(
    stream: TcpStream,
    service: Arc<Service>,
) -> impl hyper_util::server::graceful::GracefulConnection<Error = hyper::Error> + Send {
    let _ = stream.set_nodelay(true);
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(PATIENCE));
    let respond = move |request| {
        let service = service.clone();
        async move { Ok::<_, Infallible>(respond(&service, request).await.unwrap_or_else(Refusal::into_reply)) }
    };
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(LARGEST_HEAD)
        .half_close(true)
        .serve_connection(TokioIo::new(stream), service_fn(respond))
}

async fn respond(service: &Service, request: Request<Incoming>) -> Result<Reply, Refusal> {
    let (head, body) = request.into_parts();
    service.admit(&head)?;
    let body = read(body).await?;
    let answer = tchrec::system::catch_panics(|| Ok(service.answer(&head, &body)));
    answer.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

async fn read(body: Incoming) -> Result<Bytes, Refusal> {
    let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may have {LARGEST_BODY} bytes"));
    if body.is_end_stream() {
        return Ok(Bytes::new());
    }
    if body.size_hint().lower() > LARGEST_BODY as u64 {
        return Err(too_large());
    }
    match timeout(PATIENCE, Limited::new(body, LARGEST_BODY).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::new(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"))),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, format!("the body took over {PATIENCE:?}"))),
    }
}
