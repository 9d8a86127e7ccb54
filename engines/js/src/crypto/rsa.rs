//! RSA signatures, with the padding of PKCS #1 v1.5 or of PSS.

use rsa::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey};
use rsa::traits::{PrivateKeyParts, PublicKeyParts};
use rsa::{BoxedUint, Pkcs1v15Sign, PrivateKey, Pss, PublicKey};

use super::keys::{Key, Message, Origin, Random};
use super::with_hash;

pub struct Rsa {
    public: PublicKey,
    private: Option<PrivateKey>,
}

impl Rsa {
    pub fn new(origin: &Origin) -> Option<Self> {
        let number = BoxedUint::from_be_slice_vartime;
        let public = |public| Self { public, private: None };
        let private = match *origin {
            Origin::Spki(der) => return PublicKey::from_public_key_der(der).ok().map(public),
            Origin::Numbers([n, e]) => return PublicKey::new(number(n), number(e)).ok().map(public),
            Origin::Numbers([n, e, d, p, q, ..]) => {
                PrivateKey::from_components(number(n), number(e), number(d), vec![number(p), number(q)]).ok()?
            }
            Origin::Numbers(_) => return None,
            Origin::Pkcs8(der) => PrivateKey::from_pkcs8_der(der).ok()?,
            Origin::Random { bits, exponent } => PrivateKey::new_with_exp(&mut Random, bits, number(exponent)).ok()?,
        };
        Some(Self { public: (&private).into(), private: Some(private) })
    }
}

/// Evaluates an expression with the padding that a message asks for. The web's RSA has only these hashes.
macro_rules! with_padding {
    ($message:expr, $padding:ident => $value:expr) => {
        with_hash!($message.hash, Hash => match $message.salt_length {
            Some(length) => {
                let $padding = Pss::<Hash>::new_with_salt(length);
                $value
            }
            None => {
                let $padding = Pkcs1v15Sign::new::<Hash>();
                $value
            }
        }; "sha1" sha1::Sha1, "sha256" sha2::Sha256, "sha384" sha2::Sha384, "sha512" sha2::Sha512)
    };
}

impl Key for Rsa {
    fn der(&self) -> Option<Vec<u8>> {
        match &self.private {
            Some(private) => private.to_pkcs8_der().ok().map(|der| der.as_bytes().to_vec()),
            None => self.public.to_public_key_der().ok().map(|der| der.into_vec()),
        }
    }

    fn numbers(&self) -> Vec<Vec<u8>> {
        let mut numbers = vec![self.public.n().as_ref().clone(), self.public.e().clone()];
        if let Some(private) = &self.private {
            numbers.push(private.d().clone());
            numbers.extend(private.primes().iter().map(|prime| prime.as_ref().clone()));
            numbers.extend(
                [private.dp().cloned(), private.dq().cloned(), private.crt_coefficient()].into_iter().flatten(),
            );
        }
        numbers.iter().map(|number| number.to_be_bytes_trimmed_vartime().into()).collect()
    }

    fn sign(&self, message: &Message) -> Option<Vec<u8>> {
        let private = self.private.as_ref()?;
        with_padding!(message, padding => private.sign_with_rng(&mut Random, padding, message.digest))?.ok()
    }

    fn verify(&self, message: &Message, signature: &[u8]) -> Option<()> {
        with_padding!(message, padding => self.public.verify(padding, message.digest, signature))?.ok()
    }
}
