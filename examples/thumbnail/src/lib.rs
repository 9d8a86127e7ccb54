//! Shrinks a PNG or JPEG to a PNG thumbnail. Both travel as base64.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};
use jobcell_guest::{Failure, Result};
use serde::{Deserialize, Serialize};

jobcell_guest::handlers! {
    "image.thumbnail" => thumbnail,
}

const DEFAULT_SIZE: u32 = 128;
/// A result may be 1 MiB. Pixels that do not compress take 400² × 4 bytes × 4/3 = 833 KiB of base64.
const MAX_SIZE: u32 = 400;

#[derive(Deserialize)]
struct Params {
    image: String,
    /// The longest side, in pixels.
    size: Option<u32>,
}

#[derive(Serialize)]
struct Thumbnail {
    image: String,
    width: u32,
    height: u32,
}

fn thumbnail(params: Params) -> Result<Thumbnail> {
    // Bad input is as bad on the next attempt, so it is discarded, not retried.
    let size = params.size.unwrap_or(DEFAULT_SIZE);
    if !(1..=MAX_SIZE).contains(&size) {
        let message = format!("size is {size}; it must be from 1 to {MAX_SIZE}");
        return Err(Failure::discard(message));
    }
    let bytes = BASE64_STANDARD
        .decode(params.image)
        .map_err(|error| Failure::discard(format!("image is not base64: {error}")))?;
    let image = shrink(&bytes, size).map_err(Failure::discard)?.into_rgba8();

    let mut png = Cursor::new(Vec::new());
    image.write_to(&mut png, ImageFormat::Png)?;
    Ok(Thumbnail { image: BASE64_STANDARD.encode(png.into_inner()), width: image.width(), height: image.height() })
}

/// Needs no guard against a small file that decodes to a huge image: the sandbox's memory limit is one.
fn shrink(bytes: &[u8], size: u32) -> ImageResult<DynamicImage> {
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?;
    let mut decoder = reader.into_decoder()?;
    // Cameras store a photo as the sensor saw it, with a note of which way is up.
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    if image.width().max(image.height()) > size {
        image = image.thumbnail(size, size);
    }
    image.apply_orientation(orientation);
    Ok(image)
}

#[cfg(test)]
mod tests {
    use super::*;
    use jobcell_guest::json;

    fn picture(width: u32, height: u32, format: ImageFormat) -> String {
        let mut bytes = Cursor::new(Vec::new());
        let image = DynamicImage::new_rgb8(width, height);
        image.write_to(&mut bytes, format).unwrap();
        BASE64_STANDARD.encode(bytes.into_inner())
    }

    fn thumbnail_size(image: String) -> (u32, u32) {
        let result = HANDLERS.call("image.thumbnail", json!({"image": image}));
        let png = BASE64_STANDARD.decode(result.unwrap()["image"].as_str().unwrap());
        let image = image::load_from_memory(&png.unwrap()).unwrap();
        (image.width(), image.height())
    }

    #[test]
    fn shrinks_and_keeps_the_proportions() {
        for format in [ImageFormat::Png, ImageFormat::Jpeg] {
            assert_eq!(thumbnail_size(picture(512, 256, format)), (128, 64));
        }
    }

    #[test]
    fn never_enlarges() {
        assert_eq!(thumbnail_size(picture(9, 5, ImageFormat::Png)), (9, 5));
    }

    #[test]
    fn discards_bad_input() {
        for params in [
            json!({"image": "not base64"}),
            json!({"image": BASE64_STANDARD.encode("not an image")}),
            json!({"image": picture(9, 5, ImageFormat::Png), "size": MAX_SIZE + 1}),
        ] {
            let result = HANDLERS.call("image.thumbnail", params);
            assert!(matches!(result, Err(Failure::Discard(_))), "{result:?}");
        }
    }
}
