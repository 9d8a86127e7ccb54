//! gzip, deflate and Brotli, a step at a time, so that a small input cannot fill the memory.

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use rquickjs::convert::List;
use rquickjs::{Ctx, Exception, Result};

use crate::values::{Bytes, Handle, Held, NewBytes};

const STEP_BYTES: usize = 64 << 10;
const WINDOW_BITS: u8 = 15;

enum Codec {
    Deflate(Compress),
    Inflate(Decompress),
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
}

crate::define! {
    "newCompressor" => new_compressor,
    "newDecompressor" => new_decompressor,
    "codecStep" => step,
}

fn new_compressor(format: String, level: u32) -> Held<Codec> {
    let level = Compression::new(level.min(9));
    Held(Codec::Deflate(match format.as_str() {
        "gzip" => Compress::new_gzip(level, WINDOW_BITS),
        other => Compress::new(level, other == "deflate"),
    }))
}

fn new_decompressor(format: String) -> Held<Codec> {
    let heap = StandardAlloc::default;
    Held(match format.as_str() {
        "brotli" => Codec::Brotli(Box::new(BrotliState::new_strict(heap(), heap(), heap()))),
        "gzip" => Codec::Inflate(Decompress::new_gzip(WINDOW_BITS)),
        other => Codec::Inflate(Decompress::new(other == "deflate")),
    })
}

/// Gives some output, how much of the input that took, and whether the stream has ended.
fn step(ctx: Ctx, mut codec: Handle<Codec>, input: Bytes, flush: String) -> Result<List<(NewBytes, usize, bool)>> {
    let mut output = Vec::with_capacity(STEP_BYTES);
    let fail = |reason: Option<&str>| Exception::throw_message(&ctx, reason.unwrap_or("the data is damaged"));
    let (used, has_ended) = match &mut codec.0 {
        Codec::Deflate(deflate) => {
            let flush = match flush.as_str() {
                "finish" => FlushCompress::Finish,
                "sync" => FlushCompress::Sync,
                _ => FlushCompress::None,
            };
            let before = deflate.total_in();
            let status = deflate.compress_vec(&input, &mut output, flush).map_err(|error| fail(error.message()))?;
            ((deflate.total_in() - before) as usize, status == Status::StreamEnd)
        }
        Codec::Inflate(inflate) => {
            let before = inflate.total_in();
            let status = inflate.decompress_vec(&input, &mut output, FlushDecompress::None);
            let status = status.map_err(|error| fail(error.message()))?;
            ((inflate.total_in() - before) as usize, status == Status::StreamEnd)
        }
        Codec::Brotli(state) => {
            output.resize(STEP_BYTES, 0);
            let (mut left, mut used, mut room, mut written) = (input.len(), 0, STEP_BYTES, 0);
            let result = BrotliDecompressStream(
                &mut left,
                &mut used,
                &input,
                &mut room,
                &mut written,
                &mut output,
                &mut 0,
                state,
            );
            if matches!(result, BrotliResult::ResultFailure) {
                return Err(fail(None));
            }
            output.truncate(written);
            (used, matches!(result, BrotliResult::ResultSuccess))
        }
    };
    Ok(List((NewBytes(output), used, has_ended)))
}
