//! A loopback server whose requests are answered by ordinary sequential code.

use anyhow::{Context, Result};
use axum::body::Body;
use axum::extract::State;
use axum::serve::ListenerExt;
use http::StatusCode;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use trueup_models::{Request, Response};

pub type Exchange = (Request, oneshot::Sender<Response>);

pub struct Server {
    /// Host and port.
    pub address: String,
    exchanges: mpsc::UnboundedReceiver<Exchange>,
    _task: JoinSet<std::io::Result<()>>,
}

impl Server {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.context("cannot listen on loopback")?;
        let address = listener.local_addr()?.to_string();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (sender, exchanges) = mpsc::unbounded_channel();
        let mut task = JoinSet::new();
        task.spawn(
            axum::serve(listener, axum::Router::new().fallback(pass_on).with_state(sender)).into_future(),
        );
        Ok(Self { address, exchanges, _task: task })
    }

    pub async fn next(&mut self) -> Result<Exchange> {
        self.exchanges.recv().await.context("the server has stopped")
    }
}

async fn pass_on(
    State(exchanges): State<mpsc::UnboundedSender<Exchange>>,
    request: axum::extract::Request,
) -> Result<http::Response<Body>, StatusCode> {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.or(Err(StatusCode::BAD_REQUEST))?;
    let (replier, reply) = oneshot::channel();
    exchanges.send((Request::from_parts(head, body.into()), replier)).or(Err(StatusCode::GONE))?;
    Ok(reply.await.or(Err(StatusCode::GONE))?.map(Body::from))
}
