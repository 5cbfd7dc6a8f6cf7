//! Secrets that were typed into a form which comes back, as for a validation. They travel encrypted, so that nothing
//! typed is lost and no page holds a password.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openssl::rand::rand_bytes;
use openssl::symm::{Cipher, decrypt_aead, encrypt_aead};

use crate::app::{Access, Error};
use crate::model::{ConnectorConfig, HIDDEN_VALUE, SecretKeys};

const NONCE_BYTES: usize = 12;
const TAG_BYTES: usize = 16;

/// It lasts as long as the process.
static KEY: LazyLock<Option<[u8; 32]>> = LazyLock::new(|| {
    let mut key = [0; 32];
    rand_bytes(&mut key).ok().map(|()| key)
});

/// A sealed value opens only for the user who typed it, and only under its own key.
pub struct Seal {
    user: String,
}

impl Access {
    pub fn seal(&self) -> Seal {
        Seal { user: self.caller.user.as_ref().map(|user| user.name.clone()).unwrap_or_default() }
    }
}

impl Seal {
    pub fn close(&self, config: &ConnectorConfig, keys: &SecretKeys) -> Result<ConnectorConfig, Error> {
        let close = |(key, value): (&String, &String)| match keys.hides(key, value) && !value.starts_with(HIDDEN_VALUE)
        {
            true => Ok((key.clone(), format!("{HIDDEN_VALUE}{}", self.encrypt(key, value).ok_or(Error::Bug)?))),
            false => Ok((key.clone(), value.clone())),
        };
        config.iter().map(close).collect()
    }

    /// The bare mark, which stands for a stored secret, is left as it is.
    pub fn open(&self, config: &ConnectorConfig) -> Result<ConnectorConfig, Error> {
        let lost =
            |key| Error::Invalid(format!("The hidden value of {key} was altered or has expired; type it again."));
        let open = |(key, value): (&String, &String)| match value.trim().strip_prefix(HIDDEN_VALUE) {
            Some("") => Ok((key.clone(), HIDDEN_VALUE.to_owned())),
            Some(sealed) => Ok((key.clone(), self.decrypt(key, sealed).ok_or_else(|| lost(key.clone()))?)),
            None => Ok((key.clone(), value.clone())),
        };
        config.iter().map(open).collect()
    }

    fn context(&self, key: &str) -> Vec<u8> {
        format!("{:?}{key}", self.user).into_bytes()
    }

    fn encrypt(&self, key: &str, value: &str) -> Option<String> {
        let (mut nonce, mut tag) = ([0; NONCE_BYTES], [0; TAG_BYTES]);
        rand_bytes(&mut nonce).ok()?;
        let (cipher, context) = (Cipher::aes_256_gcm(), self.context(key));
        let text = encrypt_aead(cipher, KEY.as_ref()?, Some(&nonce), &context, value.as_bytes(), &mut tag).ok()?;
        Some(URL_SAFE_NO_PAD.encode([&nonce[..], &tag, &text].concat()))
    }

    fn decrypt(&self, key: &str, sealed: &str) -> Option<String> {
        let bytes = URL_SAFE_NO_PAD.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_at_checked(NONCE_BYTES)?;
        let (tag, text) = rest.split_at_checked(TAG_BYTES)?;
        let plain = decrypt_aead(Cipher::aes_256_gcm(), KEY.as_ref()?, Some(nonce), &self.context(key), text, tag);
        String::from_utf8(plain.ok()?).ok()
    }
}
