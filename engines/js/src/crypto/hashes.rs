//! Hashes, and what is built on them: HMAC, and keys that are derived from passwords and secrets.

use digest::{FixedOutput, KeyInit};
use hkdf::Hkdf;
use hmac::Hmac;

use super::with_hash;
use crate::values::{Bytes, Handle, Held, NewBytes};

/// A hash or an HMAC that is under way.
trait Hasher {
    fn add(&mut self, bytes: &[u8]);
    fn sum(&self) -> Vec<u8>;
    fn copy(&self) -> AnyHasher;
}

type AnyHasher = Box<dyn Hasher>;

impl<T: FixedOutput + Clone + 'static> Hasher for T {
    fn add(&mut self, bytes: &[u8]) {
        self.update(bytes);
    }

    fn sum(&self) -> Vec<u8> {
        self.clone().finalize_fixed().to_vec()
    }

    fn copy(&self) -> AnyHasher {
        Box::new(self.clone())
    }
}

crate::define! {
    "newHash" => |hash: String| with_hash!(&*hash, Hash => Held::<AnyHasher>(Box::new(Hash::default()))),
    "newHmac" => new_hmac,
    "hashAdd" => |mut hasher: Handle<AnyHasher>, bytes: Bytes| hasher.0.add(&bytes),
    "hashSum" => |hasher: Handle<AnyHasher>| NewBytes(hasher.0.sum()),
    "hashCopy" => |hasher: Handle<AnyHasher>| Held(hasher.0.copy()),
    "pbkdf2" => pbkdf2,
    "hkdf" => hkdf,
    "scrypt" => scrypt,
    "areEqual" => |a: Bytes, b: Bytes| ctutils::CtEq::ct_eq(&*a, &*b).to_bool(),
}

fn new_hmac(hash: String, key: Bytes) -> Option<Held<AnyHasher>> {
    with_hash!(&*hash, Hash => Held(Box::new(Hmac::<Hash>::new_from_slice(&key).ok()?)))
}

fn pbkdf2(hash: String, password: Bytes, salt: Bytes, rounds: u32, length: usize) -> Option<NewBytes> {
    let mut key = vec![0; length];
    with_hash!(&*hash, Hash => pbkdf2::pbkdf2_hmac::<Hash>(&password, &salt, rounds, &mut key))?;
    Some(NewBytes(key))
}

fn hkdf(hash: String, secret: Bytes, salt: Bytes, info: Bytes, length: usize) -> Option<NewBytes> {
    let mut key = vec![0; length];
    with_hash!(&*hash, Hash => Hkdf::<Hash>::new(Some(&salt), &secret).expand(&info, &mut key))?.ok()?;
    Some(NewBytes(key))
}

fn scrypt(password: Bytes, salt: Bytes, log_cost: u8, block_size: u32, lanes: u32, length: usize) -> Option<NewBytes> {
    let mut key = vec![0; length];
    scrypt::scrypt(&password, &salt, &scrypt::Params::new(log_cost, block_size, lanes).ok()?, &mut key).ok()?;
    Some(NewBytes(key))
}
