//! The certificates that the collector trusts, and the one that it presents.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore, SignatureScheme,
};

use crate::error::{Error, Result};
use crate::secret;

/// Far more than a system's whole bundle of authorities.
const PEM_FILE_BYTES: u64 = 16 << 20;

/// The settings of a TLS client that trusts `authorities` and presents `identity`.
pub(super) fn client_config(
    authorities: Option<&Authorities>,
    identity: Option<&Identity>,
) -> Result<ClientConfig, rustls::Error> {
    let provider = provider();
    let verifier = Verifier {
        authorities: authorities.cloned(),
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match identity {
        Some(Identity(key)) => {
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(Arc::clone(key))))
        }
        None => builder.with_no_client_auth(),
    })
}

/// The certificates that the operator trusts.
#[derive(Clone, Debug)]
pub(crate) struct Authorities {
    certificates: Arc<[CertificateDer<'static>]>,
    roots: Arc<RootCertStore>,
}

impl Authorities {
    pub fn read(file: &Path) -> Result<Self> {
        let certificates = certificates(&read_pem(file)?);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        if roots.is_empty() {
            return Err(Error::invalid(format!(
                "{} has no CA certificates; name a PEM file that has",
                file.display()
            )));
        }
        Ok(Self {
            certificates: certificates.into(),
            roots: Arc::new(roots),
        })
    }
}

/// A client certificate and its private key.
#[derive(Clone)]
pub(crate) struct Identity(Arc<CertifiedKey>);

impl Identity {
    /// The PEM parser's own errors are dropped, because they can quote a line of the key.
    pub fn read(file: &Path) -> Result<Self> {
        let refuse = |problem| Error::invalid(format!("{} {problem}", file.display()));
        let pem = read_pem(file)?;
        let chain = certificates(&pem);
        if chain.is_empty() {
            return Err(refuse(
                "has no certificate; put the certificate and its key in one PEM file",
            ));
        }
        let key = PrivateKeyDer::from_pem_slice(&pem).map_err(|_| {
            refuse("has no private key; add the certificate's key as PEM, without a password")
        })?;
        let key = provider().key_provider.load_private_key(key).map_err(|_| {
            refuse("has a key that cannot be used; use ECDSA, Ed25519 or RSA of 2048 to 4096 bits")
        })?;
        let identity = CertifiedKey::new(chain, key);
        // Other errors only mean that rustls cannot read the certificate. The server may, as it
        // does those of X.509 version 1.
        if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(refuse(
                "has a key that is not its first certificate's; put the client's own first",
            ));
        }
        Ok(Self(Arc::new(identity)))
    }
}

fn read_pem(file: &Path) -> Result<Vec<u8>> {
    File::open(file)
        .and_then(|opened| secret::decode(opened, PEM_FILE_BYTES))
        .map_err(|cause| Error::io(format_args!("read {}", file.display()), cause))
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem)
        .map_while(Result::ok)
        .collect()
}

#[allow(
    deprecated,
    reason = "the post-quantum alternative is a far larger C build"
)]
pub(super) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Checks a server's chain but not its name: brokers advertise IP addresses, and RocketMQ's own
/// client checks no name either, so their certificates rarely have the right one.
///
/// Without authorities it accepts any server, which is no weaker than the plain text that it
/// replaces. It then skips the handshake's signature too, which would prove nothing and would
/// shut out the 1024-bit keys that old brokers make for themselves.
#[derive(Debug)]
struct Verifier {
    authorities: Option<Authorities>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // A self-signed certificate is often marked as a CA, and a chain may not end in one. So a
        // certificate that is itself in the file is trusted as it stands, as it is by Java.
        if let Some(authorities) = &self.authorities
            && !authorities.certificates.contains(certificate)
        {
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(certificate)?,
                &authorities.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.authorities.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.authorities.is_none() {
            return Ok(HandshakeSignatureValid::assertion());
        }
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
