//! Keys that sign and verify. A key's kind is `RSA`, or the name of its curve.

use std::convert::Infallible;

use rsa::rand_core::{TryCryptoRng, TryRng};

use super::ecdsa::{P256, P384, P521};
use super::rsa::Rsa;
use crate::system::fill_random;
use crate::values::{Bytes, Handle, Held, NewBytes};

pub trait Key {
    /// As PKCS #8 if it is private, and otherwise as SPKI.
    fn der(&self) -> Option<Vec<u8>>;
    /// The numbers of its JSON Web Key: `n e d p q dp dq qi`, or the uncompressed point and `d`.
    fn numbers(&self) -> Vec<Vec<u8>>;
    fn sign(&self, message: &Message) -> Option<Vec<u8>>;
    fn verify(&self, message: &Message, signature: &[u8]) -> Option<()>;
}

pub enum Origin<'a> {
    Pkcs8(&'a [u8]),
    Spki(&'a [u8]),
    Numbers(&'a [&'a [u8]]),
    /// A curve needs neither field.
    Random {
        bits: usize,
        exponent: &'a [u8],
    },
}

pub struct Message<'a> {
    pub hash: &'a str,
    pub digest: &'a [u8],
    /// For RSA-PSS alone.
    pub salt_length: Option<usize>,
}

type AnyKey = Box<dyn Key>;

crate::define! {
    "keyFromPkcs8" => |kind: String, der: Bytes| make(&kind, &Origin::Pkcs8(&der)),
    "keyFromSpki" => |kind: String, der: Bytes| make(&kind, &Origin::Spki(&der)),
    "keyFromNumbers" => |kind: String, numbers: Vec<Bytes>| {
        make(&kind, &Origin::Numbers(&Vec::from_iter(numbers.iter().map(|number| &**number))))
    },
    "generateKey" => |kind: String, bits, exponent: Bytes| make(&kind, &Origin::Random { bits, exponent: &exponent }),
    "keyDer" => |key: Handle<AnyKey>| key.0.der().map(NewBytes),
    "keyNumbers" => |key: Handle<AnyKey>| Vec::from_iter(key.0.numbers().into_iter().map(NewBytes)),
    "sign" => |key: Handle<AnyKey>, hash: String, digest: Bytes, salt_length| {
        key.0.sign(&Message { hash: &hash, digest: &digest, salt_length }).map(NewBytes)
    },
    "verify" => |key: Handle<AnyKey>, hash: String, digest: Bytes, salt_length, signature: Bytes| {
        key.0.verify(&Message { hash: &hash, digest: &digest, salt_length }, &signature).is_some()
    },
}

fn make(kind: &str, origin: &Origin) -> Option<Held<AnyKey>> {
    Some(Held(match kind {
        "RSA" => Box::new(Rsa::new(origin)?),
        "P-256" => Box::new(P256::new(origin)?),
        "P-384" => Box::new(P384::new(origin)?),
        "P-521" => Box::new(P521::new(origin)?),
        _ => return None,
    }))
}

/// The worker's random numbers. It keeps none back, so none can get into a snapshot.
pub struct Random;

impl TryRng for Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|number| number as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(crate::wasi::random::random::get_random_u64())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        fill_random(bytes);
        Ok(())
    }
}

impl TryCryptoRng for Random {}
