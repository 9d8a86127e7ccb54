//! Code that is checked against the interface and linked.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, Linker};

use super::bindings::exports::jobcell::job::run;
use super::script_folder::ScriptFolder;
use super::state::State;

const RUN_INTERFACE: &str = "jobcell:job/run@0.1.0";

pub struct Code {
    pub(super) linked: InstancePre<State>,
    pub(super) exports: run::GuestIndices,
    /// The rest are a script's.
    pub(super) script_folder: Option<ScriptFolder>,
    pub(super) snapshot_bytes: u64,
    pub(super) _interpreter: Option<Arc<dyn Send + Sync>>,
}

impl Code {
    pub(super) fn check(component: &Component, linker: &Linker<State>) -> Result<Self> {
        let interface = component.get_export_index(None, RUN_INTERFACE);
        let handle = interface.and_then(|interface| component.get_export(Some(&interface), "handle"));
        let Some((ComponentItem::ComponentFunc(handle), _)) = handle else {
            let component_type = component.component_type();
            let exports: Vec<_> = component_type.exports(component.engine()).map(|(name, _)| name).collect();
            bail!(
                "the component does not export `handle` in {RUN_INTERFACE} (it exports {exports:?}); \
                 start from `jobcell new`, or build against wit/job.wit"
            );
        };
        let linked = linker.instantiate_pre(component).map_err(|error| {
            anyhow!(
                "{error:#}; a handler may import only WASI 0.2 and what docs/handlers.md lists, so remove that import"
            )
        })?;
        handle.typecheck::<(run::Job,), (Result<Option<String>, run::Failure>,)>(&linked.instance_type()).map_err(
            |error| anyhow!("the component's `handle` has the wrong type ({error:#}); build it against wit/job.wit"),
        )?;
        let exports = run::GuestIndices::new(&linked)?;
        Ok(Self { linked, exports, script_folder: None, snapshot_bytes: 0, _interpreter: None })
    }
}
