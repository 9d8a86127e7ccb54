//! Finds the file that a specifier names, by the rules of Node and of bundlers.

use std::cell::{Cell, RefCell};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use oxc_resolver::{
    FileMetadata, FileSystem, ResolveError, ResolveOptions, ResolverGeneric, TsConfig, TsconfigDiscovery,
    TsconfigOptions, TsconfigReferences,
};
use rquickjs::{Ctx, Exception, Object, Result};

use crate::files;

pub const APP: &str = "/jobcell/app";
const TSCONFIG: &str = "/jobcell/app/tsconfig.json";

type Resolver = ResolverGeneric<ScriptFolder>;

struct Resolvers {
    /// For `import` and for `require`.
    pair: [Resolver; 2],
    tsconfig: Option<Arc<TsConfig>>,
}

thread_local! {
    static FOR_PACKAGES: RefCell<Option<Rc<Resolvers>>> = const { RefCell::new(None) };
    /// Made apart, since a snapshot of the packages is kept only if it has not read the script's tsconfig.json.
    static FOR_APP: RefCell<Option<Rc<Resolvers>>> = const { RefCell::new(None) };
    /// tsconfig.json often extends a file in a package that is only for development, and so is not here.
    static IGNORES_EXTENDS: Cell<bool> = const { Cell::new(false) };
}

crate::define! { "resolve" => resolve }

/// The next instance may see more folders.
pub fn forget() {
    FOR_PACKAGES.take();
    FOR_APP.take();
}

pub fn tsconfig_for(ctx: &Ctx, file: &Path) -> Result<Option<Arc<TsConfig>>> {
    Ok(resolvers_for(ctx, file)?.tsconfig.clone())
}

fn resolvers_for(ctx: &Ctx, file: &Path) -> Result<Rc<Resolvers>> {
    let is_app = file.starts_with(APP);
    let kept = if is_app { &FOR_APP } else { &FOR_PACKAGES };
    if let Some(resolvers) = kept.with_borrow(Clone::clone) {
        return Ok(resolvers);
    }
    let has_tsconfig = is_app && files::is_folder(Path::new(TSCONFIG)).is_ok();
    let tsconfig = has_tsconfig.then(|| read_tsconfig(false).or_else(|_| read_tsconfig(true))).transpose();
    let resolvers = Rc::new(new_resolvers(tsconfig.map_err(|error| {
        let reason = if let ResolveError::TsconfigLoadFailed { source, .. } = &error { source } else { &error };
        let reason = if let ResolveError::Json(json) = reason { json.message.clone() } else { reason.to_string() };
        Exception::throw_syntax(ctx, &format!("tsconfig.json cannot be read: {reason}"))
    })?));
    kept.set(Some(resolvers.clone()));
    Ok(resolvers)
}

fn read_tsconfig(ignores_extends: bool) -> std::result::Result<Arc<TsConfig>, ResolveError> {
    IGNORES_EXTENDS.set(ignores_extends);
    Resolver::new(options("import", false)).resolve_tsconfig(TSCONFIG)
}

fn new_resolvers(tsconfig: Option<Arc<TsConfig>>) -> Resolvers {
    let base = Resolver::new(options("import", false));
    let pair = ["import", "require"].map(|kind| base.clone_with_options(options(kind, tsconfig.is_some())));
    Resolvers { pair, tsconfig }
}

fn options(kind: &str, follows_tsconfig: bool) -> ResolveOptions {
    let list = |words: &str| Vec::from_iter(words.split(' ').map(String::from));
    let tsconfig = TsconfigOptions { config_file: TSCONFIG.into(), references: TsconfigReferences::Disabled };
    // `require` of an ES module gives its namespace, where a package would expect the value that `main` exports.
    let main_fields = if kind == "import" { "browser module main" } else { "browser main module" };
    ResolveOptions {
        cwd: Some(APP.into()),
        tsconfig: follows_tsconfig.then_some(TsconfigDiscovery::Manual(tsconfig)),
        // The sandbox is closer to a browser than to Node.
        condition_names: list(&format!("workerd worker browser {kind}")),
        main_fields: list(main_fields),
        alias_fields: vec![list("browser")],
        extensions: list(".js .ts .tsx .jsx .mjs .cjs .json"),
        extension_alias: [(".js", ".js .ts .tsx"), (".jsx", ".jsx .tsx"), (".mjs", ".mjs .mts"), (".cjs", ".cjs .cts")]
            .map(|(written, tried)| (written.to_owned(), list(tried)))
            .into(),
        modules: list("node_modules /jobcell/packages/node_modules"),
        symlinks: false,
        node_path: false,
        ..ResolveOptions::default()
    }
}

fn resolve<'js>(ctx: Ctx<'js>, importer: String, specifier: String, is_require: bool) -> Result<Object<'js>> {
    let (importer, answer) = (Path::new(&importer), Object::new(ctx.clone())?);
    match resolvers_for(&ctx, importer)?.pair[usize::from(is_require)]
        .resolve(importer.parent().unwrap_or(importer), &specifier)
    {
        Ok(found) => answer.set("path", found.path().to_string_lossy().as_ref())?,
        Err(ResolveError::Ignored(_)) => answer.set("isEmpty", true)?,
        Err(ResolveError::NotFound(_) | ResolveError::ExtensionAlias(..)) => {}
        Err(other) => answer.set("problem", other.to_string())?,
    }
    Ok(answer)
}

struct ScriptFolder;

impl FileSystem for ScriptFolder {
    fn new() -> Self {
        Self
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(String::into_bytes)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        let text = files::read_text(path)?;
        let hides_extends = IGNORES_EXTENDS.get() && path == Path::new(TSCONFIG);
        Ok(if hides_extends { text.replace("\"extends\"", "\"ignored\"") } else { text })
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        files::is_folder(path).map(|is_folder| FileMetadata::new(!is_folder, is_folder, false))
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, path: &Path) -> std::result::Result<PathBuf, ResolveError> {
        Err(ResolveError::PathNotSupported(path.to_owned()))
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }
}
