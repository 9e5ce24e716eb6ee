//! Checking a database's certificate against `sslrootcert`, and explaining one that fails.
//!
//! rustls takes only certificates that are fit for the web. A database's often is not: it may name
//! its host in the common name alone, be its own authority, or have version 1 of X.509, as
//! `openssl x509 -req` makes it. libpq takes all three from a file of roots, and so does this module.

use std::{error::Error as _, io, path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key},
    pki_types::{
        CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
        UnixTime, pem::PemObject,
    },
    server::ParsedCertificate,
};
use x509_cert::{
    Certificate, Version,
    der::{Decode, Encode, oid::db::rfc4519::COMMON_NAME},
    ext::pkix::SubjectAltName,
};

use super::settings::{Settings, Trust};
use crate::{Result, StoreError};

/// `usual` is the client that the rest of Lacre uses.
pub(super) fn client_config(settings: &Settings, mut usual: ClientConfig) -> Result<ClientConfig> {
    // A server asks for it under `sslnegotiation=direct`.
    usual.alpn_protocols = vec![b"postgresql".to_vec()];
    usual.enable_sni = settings.sends_server_name;
    // A resumed session skips verification, so none is shared with a client of other rules.
    usual.resumption = Resumption::disabled();
    let (roots, checks_name) = match &settings.trust {
        Trust::Usual => return Ok(usual),
        Trust::File { roots, checks_name } => (Some(Roots::read(roots)?), *checks_name),
        Trust::Any => (None, false),
    };
    let algorithms = usual.crypto_provider().signature_verification_algorithms;
    let verifier = Verifier { roots, checks_name, algorithms };
    usual.dangerous().set_certificate_verifier(Arc::new(verifier));
    Ok(usual)
}

/// The cause and the cure, if `error` is about the server's certificate.
pub(super) fn explain(error: &tokio_postgres::Error, trust: &Trust) -> Option<String> {
    use CertificateError as Fault;
    let cause = error.source()?.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()?;
    let Error::InvalidCertificate(fault) = cause else { return None };
    Some(match (fault, trust) {
        (Fault::Expired | Fault::ExpiredContext { .. }, _) => {
            "its certificate has expired; renew it".into()
        }
        (Fault::NotValidYet | Fault::NotValidYetContext { .. }, _) => {
            "its certificate is not valid yet; check this machine's clock".into()
        }
        (Fault::NotValidForName | Fault::NotValidForNameContext { .. }, _) => {
            "its certificate is not for this host name; use a name that the certificate lists, or \
             check only its authority, with sslmode=verify-ca&sslrootcert=FILE"
                .into()
        }
        (_, Trust::Usual) => {
            "its certificate is self-signed, or from an authority that is not trusted; put that \
             certificate or authority in a file and add sslmode=verify-ca&sslrootcert=FILE to the \
             URL, or encrypt without verifying the server, with sslmode=no-verify"
                .into()
        }
        (_, Trust::File { roots, .. }) => format!(
            "its certificate is not in {0}, nor issued to a server by an authority in it; with \
             sslrootcert that file alone is trusted, so put the server's authority in it",
            roots.display()
        ),
        (_, Trust::Any) => "its certificate cannot be read, or is not for its key".into(),
    })
}

#[derive(Debug)]
struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
}

impl Roots {
    fn read(file: &Path) -> Result<Self> {
        let bad = |cause: &dyn std::fmt::Display| {
            StoreError::Setup(format!("cannot use {} as sslrootcert: {cause}", file.display()))
        };
        // Files that were joined with `cat` can have a BOM in the middle too.
        let pem = std::fs::read_to_string(file).map_err(|e| bad(&e))?.replace('\u{feff}', "");
        let certificates: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        let (certificates, mut anchors) =
            (certificates.map_err(|_| bad(&"its PEM is damaged"))?, RootCertStore::empty());
        anchors.add_parsable_certificates(certificates.iter().cloned());
        match anchors.is_empty() {
            true => Err(bad(&"it holds no certificate in PEM")),
            false => Ok(Self { certificates, anchors }),
        }
    }

    fn verify(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        now: UnixTime,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> Result<(), Error> {
        let certificate = decode(leaf)?;
        let is_version_1 = certificate.tbs_certificate().version() == Version::V1;
        if self.certificates.contains(leaf) || is_version_1 && self.signed(&certificate, algorithms)
        {
            return verify_dates(&certificate, now);
        }
        let leaf = ParsedCertificate::try_from(leaf)?;
        verify_server_cert_signed_by_trust_anchor(
            &leaf,
            &self.anchors,
            intermediates,
            now,
            algorithms,
        )
    }

    /// Whether a root signed it directly. One that is limited to certain names does not count.
    fn signed(
        &self,
        certificate: &Certificate,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> bool {
        let Ok(message) = certificate.tbs_certificate().to_der() else { return false };
        let signature = certificate.signature().raw_bytes();
        let unlimited = self.anchors.roots.iter().filter(|root| root.name_constraints.is_none());
        unlimited
            .map(webpki::spki_for_anchor)
            .any(|key| is_signed(&message, signature, &key, algorithms))
    }
}

#[derive(Debug)]
struct Verifier {
    /// None takes any certificate.
    roots: Option<Roots>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            roots.verify(leaf, intermediates, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_name(leaf, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(leaf)?;
        let is_valid = self.algorithms.mapping.iter().any(|(scheme, algorithms)| {
            *scheme == signed.scheme && is_signed(message, signed.signature(), &key, algorithms)
        });
        is_valid
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(leaf)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn decode(certificate: &CertificateDer) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}

fn public_key(leaf: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    let key = decode(leaf)?.tbs_certificate().subject_public_key_info().to_der();
    key.map(Into::into).map_err(|_| CertificateError::BadEncoding)
}

fn is_signed(
    message: &[u8],
    signature: &[u8],
    key: &SubjectPublicKeyInfoDer,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> bool {
    webpki::RawPublicKeyEntity::try_from(key).is_ok_and(|key| {
        algorithms.iter().any(|one| key.verify_signature(*one, message, signature).is_ok())
    })
}

fn verify_dates(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate().validity();
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        return Err(CertificateError::Expired.into());
    }
    Ok(())
}

/// The common name counts only in a certificate that has no alternative names.
fn verify_name(leaf: &CertificateDer, host: &ServerName) -> Result<(), Error> {
    let certificate = decode(leaf)?;
    let certificate = certificate.tbs_certificate();
    if certificate.filter_extensions::<SubjectAltName>().next().is_some() {
        return verify_server_name(&ParsedCertificate::try_from(leaf)?, host);
    }
    let common_name = certificate.subject().iter().find(|attribute| attribute.oid == COMMON_NAME);
    let common_name = common_name.and_then(|name| str::from_utf8(name.value.value()).ok());
    match common_name.is_some_and(|name| covers(name, &host.to_str())) {
        true => Ok(()),
        false => Err(CertificateError::NotValidForName.into()),
    }
}

/// A leading `*` stands for one label.
fn covers(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, of_host))) => domain.eq_ignore_ascii_case(of_host),
        _ => name.eq_ignore_ascii_case(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_one_label() {
        let hosts = ["a.db.test", "A.DB.test", "db.test", "a.b.db.test", "a.xdb.test"];
        assert_eq!(hosts.map(|host| covers("*.db.test", host)), [true, true, false, false, false]);
    }
}
