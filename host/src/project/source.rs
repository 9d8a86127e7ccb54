//! What `build`, `run`, `dev` and `deploy` are pointed at: a project's folder, one script, or something built.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use wasmtime::wasmparser::Parser;

use super::bundle::Bundle;
use super::engine::{self, Registries};
use super::folder::Folder;
use super::{Language, rust};
use crate::archive;
use crate::config::{MAX_BLOB_BYTES, MAX_COMPONENT_BYTES, Manifest};
use crate::ops::artifact::Artifact;

#[derive(Clone)]
pub struct Source {
    path: PathBuf,
    /// What the user says that it is in.
    language: Option<Language>,
}

pub enum Built {
    Component(PathBuf, Bytes),
    Script(Box<Bundle>),
}

impl Source {
    pub fn new(path: &Path, language: Option<Language>) -> Result<Self> {
        ensure!(path.exists(), "there is no {}; give a handler's folder, a script or a .wasm file", path.display());
        Ok(Self { path: path.to_owned(), language })
    }

    /// Holds a project to the language that it is in now, whatever is later put in its folder.
    pub fn with_language_fixed(self) -> Result<Self> {
        Ok(Self { language: Some(self.language_of(&Folder::open(&self.path)?)?), ..self })
    }

    fn language_of(&self, folder: &Folder) -> Result<Language> {
        Language::chosen(folder, self.language)
    }

    /// A project's `handler.toml`, which its bundle keeps. Any other file has no more than a name.
    pub fn manifest(&self) -> Result<Manifest> {
        if self.path.is_dir() {
            ensure!(
                Folder::open(&self.path)?.has(Manifest::FILE_NAME),
                "there is no {}; run this in a handler's folder, or make one with `jobcell new`",
                self.path.join(Manifest::FILE_NAME).display()
            );
        } else if Language::of_script(&self.path).is_none()
            && let Built::Script(bundle) = read_built(&self.path)?
        {
            return Ok(bundle.header.manifest);
        }
        self.manifest_or_name()
    }

    fn manifest_or_name(&self) -> Result<Manifest> {
        let (mut manifest, mut name) = (Manifest::default(), self.path.file_stem().map(ToOwned::to_owned));
        if self.path.is_dir() {
            let folder = Folder::open(&self.path)?;
            name = self.path.canonicalize()?.file_name().map(ToOwned::to_owned);
            if self.language_of(&folder).is_ok_and(|language| language == Language::Rust) {
                manifest = Manifest::read(&self.path.join(Manifest::FILE_NAME))?;
            } else if folder.has(Manifest::FILE_NAME) {
                let text = folder.text(Manifest::FILE_NAME)?;
                manifest = Manifest::parse(&text).with_context(|| folder.show(Manifest::FILE_NAME))?;
            }
        }
        if manifest.name.is_empty() {
            manifest.name = name.unwrap_or_default().to_string_lossy().into_owned();
        }
        Ok(manifest)
    }

    /// The tools' output goes to stderr.
    pub async fn build(&self) -> Result<Built> {
        let source = self.clone();
        tokio::task::spawn_blocking(
            move || if source.path.is_dir() { source.build_project() } else { source.read_file() },
        )
        .await?
    }

    fn build_project(&self) -> Result<Built> {
        let folder = Folder::open(&self.path)?;
        let language = self.language_of(&folder)?;
        match language.runtime() {
            Some(runtime) => Bundle::of_project(&folder, language, runtime, self.manifest_or_name()?)
                .map(|bundle| Built::Script(bundle.into())),
            None => read_built(&rust::build(&self.path)?),
        }
    }

    fn read_file(&self) -> Result<Built> {
        let Some(runtime) = Language::of_script(&self.path).and_then(Language::runtime) else {
            return read_built(&self.path);
        };
        ensure!(
            self.language.is_none_or(|language| language.runtime() == Some(runtime)),
            "{} is in {runtime}; check --lang",
            self.path.display()
        );
        let parent = self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let contents = Folder::open(parent)?.bytes(&name)?;
        Ok(Built::Script(Bundle::of_one_file(&name, contents, runtime, self.manifest_or_name()?).into()))
    }
}

impl Built {
    /// A file that `deploy` and `run` accept.
    pub fn path(&self) -> Result<PathBuf> {
        match self {
            Self::Component(path, _) => Ok(path.clone()),
            Self::Script(bundle) => bundle.save(),
        }
    }

    /// Gives a script its engine, which may mean making one.
    pub async fn artifact(&self, registries: &impl Registries) -> Result<Artifact> {
        match self {
            Self::Component(_, wasm) => Ok(Artifact::component(wasm.clone())),
            Self::Script(bundle) => {
                let Bundle { header, source, packages } = &**bundle;
                let engine = engine::find(header.runtime, registries).await?;
                Artifact::script(&header.entry, source.clone(), packages.clone(), engine)
            }
        }
    }
}

fn read_built(path: &Path) -> Result<Built> {
    let (name, mut bytes) = (path.display(), Vec::new());
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BLOB_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    if archive::is_compressed(&bytes) {
        let bundle = Bundle::unpack(&bytes).with_context(|| format!("{name} is not a whole file from `jobcell build`"));
        return bundle.map(|bundle| Built::Script(bundle.into()));
    }
    ensure!(
        bytes.len() as u64 <= MAX_COMPONENT_BYTES,
        "{name} is over the 64 MiB limit for a component; build it for release, without debug info"
    );
    if Parser::is_core_wasm(&bytes) {
        bail!(
            "{name} is a core WebAssembly module, not a component; build it for wasm32-wasip2, as `jobcell build` does"
        );
    }
    ensure!(
        Parser::is_component(&bytes),
        "{name} is not a WebAssembly component; give a handler's folder, a .py, .js or .ts file, or a file from `jobcell build`"
    );
    Ok(Built::Component(path.to_owned(), bytes.into()))
}
