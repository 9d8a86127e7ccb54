//! ECDSA on NIST's curves. A signature is its two numbers side by side.

use p256::ecdsa::signature::hazmat::{PrehashSigner, PrehashVerifier};
use p256::elliptic_curve::Generate;
use p256::elliptic_curve::sec1::ToSec1Point;
use p256::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey};

use super::keys::{Key, Message, Origin, Random};

/// A macro, since a generic type would need a page of bounds.
macro_rules! curve {
    ($Name:ident, $curve:ident) => {
        pub struct $Name {
            public: $curve::PublicKey,
            private: Option<$curve::SecretKey>,
        }

        impl $Name {
            pub fn new(origin: &Origin) -> Option<Self> {
                use $curve::{PublicKey, SecretKey};
                let public = |public| Self { public, private: None };
                let private = match *origin {
                    Origin::Spki(der) => return PublicKey::from_public_key_der(der).ok().map(public),
                    Origin::Numbers([point]) => return PublicKey::from_sec1_bytes(point).ok().map(public),
                    Origin::Numbers([point, d]) => {
                        let claimed = PublicKey::from_sec1_bytes(point).ok()?;
                        SecretKey::from_slice(d).ok().filter(|private| private.public_key() == claimed)?
                    }
                    Origin::Numbers(_) => return None,
                    Origin::Pkcs8(der) => SecretKey::from_pkcs8_der(der).ok()?,
                    Origin::Random { .. } => SecretKey::generate_from_rng(&mut Random),
                };
                Some(Self { public: private.public_key(), private: Some(private) })
            }
        }

        impl Key for $Name {
            fn der(&self) -> Option<Vec<u8>> {
                match &self.private {
                    Some(private) => private.to_pkcs8_der().ok().map(|der| der.as_bytes().to_vec()),
                    None => self.public.to_public_key_der().ok().map(|der| der.into_vec()),
                }
            }

            fn numbers(&self) -> Vec<Vec<u8>> {
                let point = self.public.to_sec1_point(false).as_bytes().to_vec();
                [point].into_iter().chain(self.private.iter().map(|private| private.to_bytes().to_vec())).collect()
            }

            fn sign(&self, message: &Message) -> Option<Vec<u8>> {
                let signer = $curve::ecdsa::SigningKey::from(self.private.as_ref()?);
                let digest = widened(message.digest, size_of::<$curve::FieldBytes>());
                let signature: $curve::ecdsa::Signature = signer.sign_prehash(&digest).ok()?;
                Some(signature.to_vec())
            }

            fn verify(&self, message: &Message, signature: &[u8]) -> Option<()> {
                let signature = $curve::ecdsa::Signature::from_slice(signature).ok()?;
                let digest = widened(message.digest, size_of::<$curve::FieldBytes>());
                $curve::ecdsa::VerifyingKey::from(&self.public).verify_prehash(&digest, &signature).ok()
            }
        }
    };
}

curve!(P256, p256);
curve!(P384, p384);
curve!(P521, p521);

/// The crates refuse a digest of less than half a curve's width, which the web allows. Zeros leave its value as it is.
fn widened(digest: &[u8], curve_bytes: usize) -> Vec<u8> {
    let zeros = curve_bytes.div_ceil(2).saturating_sub(digest.len());
    [&vec![0; zeros], digest].concat()
}
