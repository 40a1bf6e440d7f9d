//! Which certificates of a database are trusted, and which is shown to it.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, PrivateKeyDer, ServerName, SignatureVerificationAlgorithm, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, ProtocolVersion, RootCertStore, SignatureScheme,
};
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

/// The options of a URL that concern TLS. Files are PEM.
#[derive(Default)]
pub(super) struct Options {
    pub mode: Mode,
    pub root_file: Option<String>,
    pub certificate_file: Option<String>,
    pub key_file: Option<String>,
    pub excluded_versions: Vec<ProtocolVersion>,
}

/// What `sslmode` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Mode {
    Disable,
    /// TLS if the server offers it, with any certificate.
    Prefer,
    /// Any name will do, but only with a `root_file`: anybody can get a public authority's signature.
    VerifyCa,
    #[default]
    VerifyFull,
}

impl Options {
    pub fn config(&self) -> Result<ClientConfig, String> {
        let mut config = self.with_certificates()?;
        // Without it a server refuses `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(config)
    }

    fn with_certificates(&self) -> Result<ClientConfig, String> {
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but rcgen and kube use it too")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let versions = rustls::DEFAULT_VERSIONS.iter().copied();
        let versions = Vec::from_iter(versions.filter(|it| !self.excluded_versions.contains(&it.version)));
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)
            .map_err(|_| "ssl_min_protocol_version is above ssl_max_protocol_version")?;
        if self.mode == Mode::Disable {
            return Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
        }
        let builder = match &self.root_file {
            None if self.mode != Mode::Prefer => {
                builder.with_root_certificates(store(rustls_native_certs::load_native_certs().certs))
            }
            file => {
                let trusted =
                    file.as_ref().map_or(Ok(Vec::new()), |file| certificates("sslrootcert", file))?;
                builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier {
                    roots: store(trusted.clone()),
                    trusted,
                    mode: self.mode,
                    algorithms: provider.signature_verification_algorithms,
                }))
            }
        };
        let (certificate_file, key_file) = match (&self.certificate_file, &self.key_file) {
            (None, None) => return Ok(builder.with_no_client_auth()),
            (Some(certificate_file), Some(key_file)) => (certificate_file, key_file),
            _ => return Err("sslcert and sslkey go together".into()),
        };
        let unreadable =
            |cause: &dyn std::fmt::Display| format!("cannot read the sslkey {key_file}: {cause}");
        let key = PrivateKeyDer::from_pem_file(key_file).map_err(|cause| unreadable(&cause))?;
        let key = provider.key_provider.load_private_key(key).map_err(|cause| unreadable(&cause))?;
        let identity = CertifiedKey::new(certificates("sslcert", certificate_file)?, key);
        Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
    }
}

fn certificates(option: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Err(cause) => Err(format!("cannot read the {option} {file}: {cause}")),
        Ok(none) if none.is_empty() => Err(format!("the {option} {file} holds no PEM certificate")),
        Ok(certificates) => Ok(certificates),
    }
}

fn store(certificates: Vec<CertificateDer<'static>>) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    roots
}

/// Beyond the web's rules, it takes what the recipes in PostgreSQL's manual make: a certificate that is its own
/// authority, one of X.509 version 1, and one that has its host as its common name alone.
#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    mode: Mode,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verified<T> = Result<T, rustls::Error>;

impl Verifier {
    fn is_signed_by_a_root(&self, certificate: &Certificate) -> bool {
        let Ok(signed) = certificate.tbs_certificate.to_der() else { return false };
        let named = |it: &&dyn SignatureVerificationAlgorithm| {
            is_algorithm(&certificate.signature_algorithm, &it.signature_alg_id())
        };
        let algorithms = Vec::from_iter(self.algorithms.all.iter().copied().filter(named));
        self.trusted.iter().filter_map(|root| parse(root).ok()).any(|root| {
            root.tbs_certificate.subject == certificate.tbs_certificate.issuer
                && has_signed(&root, &signed, certificate.signature.raw_bytes(), &algorithms)
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        if self.mode == Mode::Prefer && self.trusted.is_empty() {
            return Ok(ServerCertVerified::assertion());
        }
        let certificate = parse(shown)?;
        let content = &certificate.tbs_certificate;
        if self.trusted.contains(shown)
            || content.version == Version::V1 && self.is_signed_by_a_root(&certificate)
        {
            check_validity(&certificate, now)?;
        } else if content.version == Version::V1 {
            return Err(CertificateError::UnknownIssuer.into());
        } else {
            let shown = ParsedCertificate::try_from(shown)?;
            verify_server_cert_signed_by_trust_anchor(
                &shown,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }

        let lists_names =
            content.extensions.iter().flatten().any(|it| it.extn_id == rfc5280::ID_CE_SUBJECT_ALT_NAME);
        match () {
            () if self.mode != Mode::VerifyFull => {}
            () if lists_names => verify_server_name(&ParsedCertificate::try_from(shown)?, host)?,
            () if has_common_name(&certificate, &host.to_str()) => {}
            () => return Err(CertificateError::NotValidForName.into()),
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        let certificate = parse(shown)?;
        if certificate.tbs_certificate.version != Version::V1 {
            return verify_tls12_signature(message, shown, signature, &self.algorithms);
        }
        let mut schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signature.scheme);
        if schemes.any(|(_, algorithms)| has_signed(&certificate, message, signature.signature(), algorithms))
        {
            return Ok(HandshakeSignatureValid::assertion());
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        let key = parse(shown)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(certificate: &CertificateDer<'_>) -> Verified<Certificate> {
    Ok(Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?)
}

fn check_validity(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    match now.as_secs() {
        now if now < validity.not_before.to_unix_duration().as_secs() => Err(CertificateError::NotValidYet),
        now if now > validity.not_after.to_unix_duration().as_secs() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

/// A leading `*` stands for one label.
fn has_common_name(certificate: &Certificate, host: &str) -> bool {
    let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let Some(name) = attributes.find(|attribute| attribute.oid == rfc4519::CN) else { return false };
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    wildcard
        .as_deref()
        .into_iter()
        .chain([host])
        .any(|it| name.value.value().eq_ignore_ascii_case(it.as_bytes()))
}

fn has_signed(
    signer: &Certificate,
    message: &[u8],
    signature: &[u8],
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    algorithms.iter().any(|algorithm| {
        is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    })
}

/// rustls knows an algorithm by its encoding without the tag and the length, which take two bytes.
fn is_algorithm(algorithm: &AlgorithmIdentifierOwned, known: &[u8]) -> bool {
    algorithm.to_der().is_ok_and(|encoded| encoded.get(2..) == Some(known))
}
