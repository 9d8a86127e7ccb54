//! Answers QuickJS's requests for modules. `lib/modules.js` decides, once it has itself been loaded.

use std::cell::RefCell;
use std::path::Path;

use rquickjs::context::EvalOptions;
use rquickjs::function::{Func, This};
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Function, Module, Object, Persistent, Result, Value};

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
        attributes: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        let kind = attributes.map(|attributes| attributes.get_type()).transpose()?.flatten();
        match hook(ctx, "resolve")? {
            Some(resolve) => resolve.call((base, name, kind)),
            None => Ok(Path::new(base).with_file_name(name.trim_start_matches("./")).to_string_lossy().into_owned()),
        }
    }
}

impl Loader for Modules {
    fn load<'js>(&mut self, ctx: &Ctx<'js>, name: &str, _: Option<ImportAttributes<'js>>) -> Result<Module<'js>> {
        let Some((source, compiled)) = hook(ctx, "source")?.zip(hook(ctx, "compiled")?) else {
            return Module::declare(ctx.clone(), name, files::read_text(Path::new(name))?);
        };
        let declared = Module::declare(ctx.clone(), name, source.call::<_, String>((name,))?);
        let thrown = ctx.has_exception().then(|| ctx.catch());
        compiled.call::<_, ()>((name, declared.as_ref().ok().map(describe).transpose()?))?;
        thrown.map_or(declared, |thrown| Err(ctx.throw(thrown)))
    }
}

fn describe<'js>(module: &Module<'js>) -> Result<Object<'js>> {
    let (about, module) = (Object::new(module.ctx().clone())?, module.clone());
    about.set("meta", module.meta()?)?;
    about.set("namespace", Func::from(move || module.namespace()))?;
    Ok(about)
}

fn evaluate<'js>(ctx: Ctx<'js>, source: String, path: String) -> Result<Value<'js>> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(path));
    ctx.eval_with_options(source, options)
}

/// For `require` of an ES module, which cannot wait.
fn import_now<'js>(ctx: Ctx<'js>, name: String, may_run: Function<'js>) -> Result<Value<'js>> {
    let quoted = ctx.json_stringify(&*name)?.map(|json| json.to_string()).transpose()?.unwrap_or_default();
    let source = format!("import * as all from {quoted}; export default all;");
    let declared = Module::declare(ctx.clone(), format!("require:{name}"), source)?;
    if !may_run.call(())? {
        return Ok(Value::new_undefined(ctx));
    }
    let (module, evaluated) = declared.eval()?;
    // A failure is reported by throwing it, so the promise must not count as unhandled.
    evaluated.catch()?.call::<_, ()>((This(evaluated.clone()), Func::from(|| ())))?;
    match evaluated.result::<()>().transpose()? {
        Some(()) => module.get("default"),
        None => Ok(Value::new_null(ctx)),
    }
}
