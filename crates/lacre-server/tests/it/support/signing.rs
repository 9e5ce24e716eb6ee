//! The three signatures as a receiver would work them out, with none of Lacre's code.

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use lacre_testkit::receiver::Received;
use sha2::Sha256;

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

pub fn firmalo_signature(request: &Received, secret: &str) -> String {
    let time = request.header("X-Signature-Timestamp").unwrap();
    hex::encode(hmac(secret.as_bytes(), &format!("{time}.{}", request.text())))
}

pub fn standard_signature(request: &Received, secret: &str) -> String {
    let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap()).unwrap();
    let [id, time] = ["webhook-id", "webhook-timestamp"].map(|name| request.header(name).unwrap());
    let signature = hmac(&key, &format!("{id}.{time}.{}", request.text()));
    format!("v1,{}", BASE64_STANDARD.encode(signature))
}

/// The positions in `secrets` of those that signed the request, under any built-in contract.
pub fn signers(request: &Received, secrets: &[&str]) -> Vec<usize> {
    let signed = |secret: &str| {
        if let Some(sent) = request.header("X-Signature-Hmac") {
            sent == firmalo_signature(request, secret)
        } else if let Some(sent) = request.header("X-Certyneo-Signature") {
            sent == hex::encode(hmac(secret.as_bytes(), request.text()))
        } else {
            let mut sent = request.header("webhook-signature").unwrap().split(' ');
            sent.any(|entry| entry == standard_signature(request, secret))
        }
    };
    (0..secrets.len()).filter(|index| signed(secrets[*index])).collect()
}
