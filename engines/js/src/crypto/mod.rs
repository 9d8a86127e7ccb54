//! The arithmetic of `crypto`. `lib/crypto` checks the arguments, and words the errors.

mod aes;
mod ecdsa;
mod hashes;
mod keys;
mod rsa;

pub fn define(native: &rquickjs::Object<'_>) -> rquickjs::Result<()> {
    [aes::define, hashes::define, keys::define].into_iter().try_for_each(|define| define(native))
}

/// Evaluates an expression with a type that stands for the hash of that name, or gives `None`.
macro_rules! with_hash {
    ($name:expr, $Hash:ident => $value:expr) => {
        crate::crypto::with_hash!($name, $Hash => $value;
            "md5" md5::Md5, "sha1" sha1::Sha1, "sha224" sha2::Sha224, "sha256" sha2::Sha256, "sha384" sha2::Sha384,
            "sha512" sha2::Sha512, "sha512-256" sha2::Sha512_256)
    };
    ($name:expr, $Hash:ident => $value:expr; $($known:literal $type:ty),+) => {
        match $name {
            $($known => {
                type $Hash = $type;
                Some($value)
            })+
            _ => None,
        }
    };
}
use with_hash;
