//! wasi:filesystem: Wasmtime's own for granted folders, and a script's folder from memory.
//!
//! A script's files take none of the worker's file descriptors, and no system call.

use std::hash::{DefaultHasher, Hash, Hasher};

use tracing::Level;
use wasmtime::component::{HasData, Linker, Resource};
use wasmtime_wasi::filesystem::{Dir, WasiFilesystemCtxView, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, DirectoryEntryStream,
    ErrorCode, HostDescriptor, HostDirectoryEntryStream, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};
use wasmtime_wasi::{FsPerms, OpenMode};

use super::script_folder::{Node, ScriptFolder};
use super::state::State;
use crate::config::GrantedFolder;

const MAX_READ_BYTES: u64 = 1 << 20;

/// Guests hold a [`Node`] as a descriptor.
type Handle = Resource<Descriptor>;

/// Guests hold this as a stream of directory entries.
struct Listing {
    folder: String,
    last: String,
}

pub fn link(linker: &mut Linker<State>) -> anyhow::Result<()> {
    types::add_to_linker::<_, Filesystem<'static>>(linker, |state| Filesystem(state))?;
    Ok(preopens::add_to_linker::<_, Filesystem<'static>>(linker, |state| Filesystem(state))?)
}

struct Filesystem<'a>(&'a mut State);

impl HasData for Filesystem<'static> {
    type Data<'a> = Filesystem<'a>;
}

impl Filesystem<'_> {
    fn granted(&mut self) -> WasiFilesystemCtxView<'_> {
        self.0.filesystem()
    }

    fn node(&self, handle: &Handle) -> Option<&Node> {
        self.0.table.get(&Resource::new_borrow(handle.rep())).ok()
    }

    fn find(&self, from: &Node, path: &str, how: fn(&ScriptFolder, &str) -> Option<Node>) -> FsResult<Node> {
        let folder = self.0.shared.resources.script_folder.as_ref();
        Ok(folder.and_then(|folder| how(folder, &from.join(path)?)).ok_or(ErrorCode::NoEntry)?)
    }

    fn add<T: 'static>(&mut self, item: impl Send + 'static) -> FsResult<Resource<T>> {
        Ok(Resource::new_own(self.0.table.push(item)?.rep()))
    }
}

impl Node {
    fn kind(&self) -> DescriptorType {
        if self.contents.is_some() { DescriptorType::RegularFile } else { DescriptorType::Directory }
    }

    fn stat(&self) -> DescriptorStat {
        DescriptorStat {
            type_: self.kind(),
            link_count: 1,
            size: self.contents.as_ref().map_or(0, |contents| contents.len() as u64),
            data_access_timestamp: None,
            data_modification_timestamp: None,
            status_change_timestamp: None,
        }
    }

    fn identity(&self) -> MetadataHashValue {
        let mut hasher = DefaultHasher::new();
        self.path.hash(&mut hasher);
        MetadataHashValue { lower: hasher.finish(), upper: 0 }
    }

    fn contents_from(&self, offset: u64) -> FsResult<bytes::Bytes> {
        let contents = self.contents.as_ref().ok_or(ErrorCode::IsDirectory)?;
        Ok(contents.slice(usize::try_from(offset).unwrap_or(usize::MAX).min(contents.len())..))
    }
}

/// Methods that a script's folder answers with a fixed value, and Wasmtime does for any other.
macro_rules! granted_only {
    ($answer:expr => $($name:ident($($arg:ident: $type:ty),*) -> $value:ty;)+) => {$(
        async fn $name(&mut self, handle: Handle $(, $arg: $type)*) -> FsResult<$value> {
            if self.node(&handle).is_some() {
                return $answer;
            }
            self.granted().$name(handle $(, $arg)*).await
        }
    )+};
}

impl HostDescriptor for Filesystem<'_> {
    granted_only! { Err(ErrorCode::ReadOnly.into()) =>
        set_size(size: u64) -> ();
        set_times(accessed: NewTimestamp, modified: NewTimestamp) -> ();
        set_times_at(flags: PathFlags, path: String, accessed: NewTimestamp, modified: NewTimestamp) -> ();
        write(bytes: Vec<u8>, offset: u64) -> u64;
        create_directory_at(path: String) -> ();
        remove_directory_at(path: String) -> ();
        symlink_at(target: String, path: String) -> ();
        unlink_file_at(path: String) -> ();
    }
    granted_only! { Ok(()) =>
        advise(offset: u64, length: u64, advice: Advice) -> ();
        sync() -> ();
        sync_data() -> ();
    }
    granted_only! { Ok(DescriptorFlags::READ) => get_flags() -> DescriptorFlags; }
    granted_only! { Err(ErrorCode::Invalid.into()) => readlink_at(path: String) -> String; }

    async fn link_at(&mut self, from: Handle, flags: PathFlags, old: String, to: Handle, new: String) -> FsResult<()> {
        match self.node(&from).or(self.node(&to)) {
            Some(_) => Err(ErrorCode::ReadOnly.into()),
            None => self.granted().link_at(from, flags, old, to, new).await,
        }
    }

    async fn rename_at(&mut self, from: Handle, old: String, to: Handle, new: String) -> FsResult<()> {
        match self.node(&from).or(self.node(&to)) {
            Some(_) => Err(ErrorCode::ReadOnly.into()),
            None => self.granted().rename_at(from, old, to, new).await,
        }
    }

    fn write_via_stream(&mut self, handle: Handle, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        match self.node(&handle) {
            Some(_) => Err(ErrorCode::ReadOnly.into()),
            None => self.granted().write_via_stream(handle, offset),
        }
    }

    fn append_via_stream(&mut self, handle: Handle) -> FsResult<Resource<DynOutputStream>> {
        match self.node(&handle) {
            Some(_) => Err(ErrorCode::ReadOnly.into()),
            None => self.granted().append_via_stream(handle),
        }
    }

    async fn open_at(
        &mut self,
        handle: Handle,
        path_flags: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Handle> {
        let Some(from) = self.node(&handle) else {
            return self.granted().open_at(handle, path_flags, path, how, flags).await;
        };
        if how.contains(OpenFlags::CREATE)
            || how.contains(OpenFlags::TRUNCATE)
            || flags.contains(DescriptorFlags::WRITE)
        {
            return Err(ErrorCode::ReadOnly.into());
        }
        let node = self.find(from, &path, ScriptFolder::look_at)?;
        if how.contains(OpenFlags::DIRECTORY) && node.contents.is_some() {
            return Err(ErrorCode::NotDirectory.into());
        }
        self.add(node)
    }

    fn read_via_stream(&mut self, handle: Handle, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let Some(node) = self.node(&handle) else { return self.granted().read_via_stream(handle, offset) };
        let stream: DynInputStream = Box::new(MemoryInputPipe::new(node.contents_from(offset)?));
        self.add(stream)
    }

    async fn read(&mut self, handle: Handle, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let Some(node) = self.node(&handle) else { return self.granted().read(handle, length, offset).await };
        let rest = node.contents_from(offset)?;
        let length = rest.len().min(length.min(MAX_READ_BYTES) as usize);
        Ok((rest[..length].to_vec(), length == rest.len()))
    }

    async fn read_directory(&mut self, handle: Handle) -> FsResult<Resource<DirectoryEntryStream>> {
        match self.node(&handle) {
            Some(Node { contents: Some(_), .. }) => Err(ErrorCode::NotDirectory.into()),
            Some(node) => self.add(Listing { folder: node.path.clone(), last: String::new() }),
            None => self.granted().read_directory(handle).await,
        }
    }

    async fn get_type(&mut self, handle: Handle) -> FsResult<DescriptorType> {
        match self.node(&handle) {
            Some(node) => Ok(node.kind()),
            None => self.granted().get_type(handle).await,
        }
    }

    async fn stat(&mut self, handle: Handle) -> FsResult<DescriptorStat> {
        match self.node(&handle) {
            Some(node) => Ok(node.stat()),
            None => self.granted().stat(handle).await,
        }
    }

    async fn stat_at(&mut self, handle: Handle, flags: PathFlags, path: String) -> FsResult<DescriptorStat> {
        match self.node(&handle) {
            Some(from) => Ok(self.find(from, &path, ScriptFolder::look_at)?.stat()),
            None => self.granted().stat_at(handle, flags, path).await,
        }
    }

    async fn metadata_hash(&mut self, handle: Handle) -> FsResult<MetadataHashValue> {
        match self.node(&handle) {
            Some(node) => Ok(node.identity()),
            None => self.granted().metadata_hash(handle).await,
        }
    }

    async fn metadata_hash_at(
        &mut self,
        handle: Handle,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        match self.node(&handle) {
            // The C library asks this of each name that it lists.
            Some(from) => Ok(self.find(from, &path, ScriptFolder::find)?.identity()),
            None => self.granted().metadata_hash_at(handle, flags, path).await,
        }
    }

    async fn is_same_object(&mut self, one: Handle, other: Handle) -> wasmtime::Result<bool> {
        match (self.node(&one), self.node(&other)) {
            (None, None) => self.granted().is_same_object(one, other).await,
            (one, other) => Ok(one.map(|node| &node.path) == other.map(|node| &node.path)),
        }
    }

    fn drop(&mut self, handle: Handle) -> wasmtime::Result<()> {
        match self.node(&handle) {
            Some(_) => Ok(self.0.table.delete(Resource::<Node>::new_own(handle.rep())).map(|_| ())?),
            None => HostDescriptor::drop(&mut self.granted(), handle),
        }
    }
}

impl HostDirectoryEntryStream for Filesystem<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let Ok(Listing { folder, last }) = self.0.table.get_mut(&Resource::new_borrow(stream.rep())) else {
            return self.granted().read_directory_entry(stream).await;
        };
        let script_folder = self.0.shared.resources.script_folder.as_ref();
        let Some(next) = script_folder.and_then(|all| all.next_in(folder, last)) else { return Ok(None) };
        *last = next;
        Ok(Some(match last.strip_suffix('/') {
            Some(name) => DirectoryEntry { type_: DescriptorType::Directory, name: name.to_owned() },
            None => DirectoryEntry { type_: DescriptorType::RegularFile, name: last.clone() },
        }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        match self.0.table.get(&Resource::<Listing>::new_borrow(stream.rep())) {
            Ok(_) => Ok(self.0.table.delete(Resource::<Listing>::new_own(stream.rep())).map(|_| ())?),
            Err(_) => HostDirectoryEntryStream::drop(&mut self.granted(), stream),
        }
    }
}

impl types::Host for Filesystem<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        self.granted().filesystem_error_code(error)
    }
}

impl preopens::Host for Filesystem<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Handle, String)>> {
        let (mut folders, shared) = (Vec::new(), self.0.shared.clone());
        for GrantedFolder { place, at, writable } in &shared.config().folders {
            let (access, mode) =
                if *writable { (FsPerms::ReadWrite, OpenMode::all()) } else { (FsPerms::ReadOnly, OpenMode::READ) };
            match place.open() {
                Ok(folder) => {
                    let folder = Descriptor::Dir(Dir::new(folder, access, mode, false));
                    folders.push((self.0.table.push(folder)?, at.clone()));
                }
                Err(error) => {
                    shared.output.log(Level::ERROR, &format!("the folder granted at {at} cannot be opened: {error:#}"))
                }
            }
        }
        if self.0.shared.resources.script_folder.is_some() {
            folders.push((Resource::new_own(self.0.table.push(Node::default())?.rep()), ScriptFolder::PATH.to_owned()));
        }
        Ok(folders)
    }
}
