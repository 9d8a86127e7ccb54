//! AES-GCM, with a tag of 16 bytes.

use aes_gcm::aead::consts::{U12, U16};
use aes_gcm::aead::{Aead, Payload};
use aes_gcm::aes::{Aes128, Aes192, Aes256};
use aes_gcm::{AesGcm, KeyInit};

use crate::values::{Bytes, NewBytes};

crate::define! { "aesGcm" => aes_gcm }

fn aes_gcm(encrypts: bool, key: Bytes, iv: Bytes, data: Bytes, additional: Bytes) -> Option<NewBytes> {
    let run = match (key.len(), iv.len()) {
        (16, 12) => run::<AesGcm<Aes128, U12>>,
        (24, 12) => run::<AesGcm<Aes192, U12>>,
        (32, 12) => run::<AesGcm<Aes256, U12>>,
        (16, 16) => run::<AesGcm<Aes128, U16>>,
        (24, 16) => run::<AesGcm<Aes192, U16>>,
        (32, 16) => run::<AesGcm<Aes256, U16>>,
        _ => return None,
    };
    run(encrypts, &key, &iv, Payload { msg: &data, aad: &additional }).map(NewBytes)
}

fn run<Cipher: Aead + KeyInit>(encrypts: bool, key: &[u8], iv: &[u8], payload: Payload) -> Option<Vec<u8>> {
    let (cipher, iv) = (Cipher::new_from_slice(key).ok()?, iv.try_into().ok()?);
    if encrypts { cipher.encrypt(iv, payload) } else { cipher.decrypt(iv, payload) }.ok()
}
