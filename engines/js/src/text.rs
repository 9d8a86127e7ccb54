//! Text to bytes, and back.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use rquickjs::{CString, Ctx, Result, TypedArray};

use crate::values::{Bytes, Handle, Held};

crate::define! {
    "encodeUtf8" => encode_utf8,
    "utf8Length" => |text: CString| text.len(),
    "decodeUtf8" => decode_utf8,
    "decodeLatin1" => |bytes: Bytes| encoding_rs::mem::decode_latin1(&bytes).into_owned(),
    "encodingName" => |label: String| encoding(&label).map(|encoding| encoding.name().to_ascii_lowercase()),
    "newDecoder" => new_decoder,
    "decode" => decode,
}

fn encode_utf8<'js>(ctx: Ctx<'js>, text: CString<'js>) -> Result<TypedArray<'js, u8>> {
    TypedArray::new_copy(ctx, text.as_bytes())
}

fn decode_utf8<'js>(ctx: Ctx<'js>, bytes: Bytes<'js>) -> Result<rquickjs::String<'js>> {
    rquickjs::String::from_str(ctx, &encoding_rs::UTF_8.decode_without_bom_handling(&bytes).0)
}

fn encoding(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

fn new_decoder(label: String, keeps_bom: bool) -> Option<Held<Decoder>> {
    let start =
        if keeps_bom { Encoding::new_decoder_without_bom_handling } else { Encoding::new_decoder_with_bom_removal };
    encoding(&label).map(start).map(Held)
}

fn decode(mut decoder: Handle<Decoder>, bytes: Bytes, is_last: bool, is_fatal: bool) -> Option<String> {
    let mut text = String::with_capacity(decoder.0.max_utf8_buffer_length(bytes.len())?);
    if !is_fatal {
        let _ = decoder.0.decode_to_string(&bytes, &mut text, is_last);
        return Some(text);
    }
    let (result, _) = decoder.0.decode_to_string_without_replacement(&bytes, &mut text, is_last);
    (result == DecoderResult::InputEmpty).then_some(text)
}
