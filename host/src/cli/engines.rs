//! Which Redis a command asks for a script's engine.

use super::Context;
use crate::project::Registries;
use crate::store::Registry;

pub struct Engines<'a> {
    pub context: &'a Context,
    pub target: Option<&'a Registry>,
}

impl Registries for Engines<'_> {
    fn target(&self) -> Option<&Registry> {
        self.target
    }

    async fn fallback(&self) -> Option<Registry> {
        self.context.named_registry().await
    }
}
