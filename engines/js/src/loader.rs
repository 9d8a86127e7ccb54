//! Answers QuickJS's requests for modules. `lib/modules.js` decides, once it has itself been loaded.

use std::cell::RefCell;
use std::path::Path;

use rquickjs::context::EvalOptions;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Exception, Function, Module, Object, Persistent, Result, Value};

use crate::files;

thread_local! {
    static HOOKS: RefCell<Option<Persistent<Object<'static>>>> = const { RefCell::new(None) };
}

crate::define! {
    "setModuleHooks" => set_hooks,
    "evaluate" => evaluate,
    "importNow" => import_now,
}

fn set_hooks<'js>(ctx: Ctx<'js>, hooks: Object<'js>) {
    HOOKS.set(Some(Persistent::save(&ctx, hooks)));
}

fn hook<'js>(ctx: &Ctx<'js>, name: &str) -> Result<Option<Function<'js>>> {
    HOOKS.with_borrow(Clone::clone).map(|hooks| hooks.restore(ctx)?.get(name)).transpose()
}

pub struct Modules;

impl Resolver for Modules {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        match hook(ctx, "resolve")? {
            Some(resolve) => resolve.call((base, name)),
            None => Ok(Path::new(base).with_file_name(name.trim_start_matches("./")).to_string_lossy().into_owned()),
        }
    }
}

impl Loader for Modules {
    fn load<'js>(&mut self, ctx: &Ctx<'js>, name: &str, _: Option<ImportAttributes<'js>>) -> Result<Module<'js>> {
        let source: String = match hook(ctx, "source")? {
            Some(source) => source.call((name,))?,
            None => files::read_text(Path::new(name))?,
        };
        let module = Module::declare(ctx.clone(), name, source)?;
        if let Some(describe) = hook(ctx, "meta")? {
            describe.call::<_, ()>((name, module.meta()?))?;
        }
        Ok(module)
    }
}

fn evaluate<'js>(ctx: Ctx<'js>, source: String, path: String) -> Result<Value<'js>> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(path));
    ctx.eval_with_options(source, options)
}

/// For `require` of an ES module, which cannot wait.
fn import_now<'js>(ctx: Ctx<'js>, path: String) -> Result<Value<'js>> {
    let quoted = ctx.json_stringify(&*path)?.map(|json| json.to_string()).transpose()?.unwrap_or_default();
    let source = format!("import * as all from {quoted}; export default all;");
    let (module, evaluated) = Module::declare(ctx.clone(), format!("require:{path}"), source)?.eval()?;
    if evaluated.state() == PromiseState::Pending {
        return Err(Exception::throw_message(&ctx, &format!("{path} awaits at its top level, so use `import` for it")));
    }
    evaluated.result::<()>().transpose()?;
    module.get("default")
}
