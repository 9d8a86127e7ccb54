//! wasi:config: a handler's settings and secrets.

use super::bindings::wasi::config::store::{Error, Host};
use super::state::State;

impl Host for State {
    fn get(&mut self, key: String) -> wasmtime::Result<Result<Option<String>, Error>> {
        Ok(Ok(self.shared.config().settings.get(&key).cloned()))
    }

    fn get_all(&mut self) -> wasmtime::Result<Result<Vec<(String, String)>, Error>> {
        Ok(Ok(self.shared.config().settings.clone().into_iter().collect()))
    }
}
