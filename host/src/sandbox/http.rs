//! Outgoing HTTP, which is linked so that every component loads, and refused.

use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

pub struct Http;

impl WasiHttpHooks for Http {
    fn send_request(
        &mut self,
        _request: http::Request<WasiBody>,
        _options: Option<RequestOptions>,
        _sent: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        Box::new(async { Err(Error::HttpRequestDenied) })
    }
}
