//! The configuration's `tls` section, and what is made of it. Renewed certificates need no restart.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use rustls::{RootCertStore, ServerConfig, crypto};
use serde::Deserialize;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use crate::Error;

/// Files of certificates and keys, in PEM.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Tls {
    /// This process's chain, which it serves with and shows to the services that it calls.
    pub cert_file: Option<PathBuf>,
    /// Its private key.
    pub key_file: Option<PathBuf>,
    /// The authorities of the servers that it calls, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The authority whose certificates give a caller the role `service`.
    pub service_ca_file: Option<PathBuf>,
}

impl Tls {
    /// The same files, with relative paths starting at `folder`.
    pub(crate) fn within(&self, folder: &Path) -> Self {
        let [cert_file, key_file, ca_file, service_ca_file] =
            [&self.cert_file, &self.key_file, &self.ca_file, &self.service_ca_file]
                .map(|file| Some(folder.join(file.as_ref()?)));
        Self { cert_file, key_file, ca_file, service_ca_file }
    }

    /// How to serve, unless that is in plain text.
    pub(crate) fn server(&self) -> Result<Option<ServerConfig>, Error> {
        let Some((cert, key)) = self.identity()? else {
            let lacking = || fault("service_ca_file", "it needs `cert_file` and `key_file`");
            return self.service_ca_file.as_ref().map_or(Ok(None), |_| Err(lacking()));
        };
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let builder = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| fault("cert_file", error))?;
        let builder = match &self.service_ca_file {
            None => builder.with_no_client_auth(),
            Some(file) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates("service_ca_file", &read(file)?)?);
                // People bring a token instead.
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider)
                    .allow_unauthenticated()
                    .build();
                builder
                    .with_client_cert_verifier(verifier.map_err(|e| fault("service_ca_file", e))?)
            }
        };
        let held = Mutex::new(Held::of([read(cert)?, read(key)?])?);
        let renewing = Renewing { files: [cert.to_owned(), key.to_owned()], held };
        Ok(Some(builder.with_cert_resolver(Arc::new(renewing))))
    }

    /// How to call the server of this name, as the files are now.
    pub(crate) fn client(&self, host: &str) -> Result<ClientTlsConfig, Error> {
        let config = ClientTlsConfig::new().domain_name(host.trim_matches(['[', ']']));
        let config = match self.ca_file.as_deref().map(read).transpose()? {
            Some(pem) => certificates("ca_file", &pem)
                .map(|_| config.ca_certificate(Certificate::from_pem(pem)))?,
            None => config.with_native_roots(),
        };
        Ok(match self.identity()? {
            Some((cert, key)) => config.identity(Identity::from_pem(read(cert)?, read(key)?)),
            None => config,
        })
    }

    fn identity(&self) -> Result<Option<(&Path, &Path)>, Error> {
        match (&self.cert_file, &self.key_file) {
            (Some(cert), Some(key)) => Ok(Some((cert, key))),
            (None, None) => Ok(None),
            _ => Err(fault("cert_file", "it and `key_file` go together; give both")),
        }
    }
}

/// Looks at its files for each new connection.
#[derive(Debug)]
struct Renewing {
    files: [PathBuf; 2],
    held: Mutex<Held>,
}

struct Held {
    pem: [Vec<u8>; 2],
    certified: Arc<CertifiedKey>,
}

impl std::fmt::Debug for Held {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Held").finish_non_exhaustive()
    }
}

impl Held {
    fn of(pem: [Vec<u8>; 2]) -> Result<Self, Error> {
        let chain = certificates("cert_file", &pem[0])?;
        let key = PrivateKeyDer::from_pem_slice(&pem[1]).map_err(|_| {
            fault("key_file", "it holds no private key in PEM, without a passphrase")
        })?;
        let certified = CertifiedKey::from_der(chain, key, &crypto::aws_lc_rs::default_provider())
            .map_err(|error| {
                fault("key_file", format!("it does not go with `cert_file`: {error}"))
            })?;
        Ok(Self { pem, certified: Arc::new(certified) })
    }
}

impl ResolvesServerCert for Renewing {
    /// Between the writing of one file and the other, the old pair serves.
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut held = self.held.lock().unwrap_or_else(PoisonError::into_inner);
        if let [Ok(cert), Ok(key)] = self.files.each_ref().map(|file| read(file))
            && [&cert, &key] != held.pem.each_ref()
            && let Ok(renewed) = Held::of([cert, key])
        {
            *held = renewed;
        }
        Some(held.certified.clone())
    }
}

fn certificates(key: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem).map(Result::ok).collect();
    all.filter(|all| !all.is_empty()).ok_or_else(|| fault(key, "it holds no certificate in PEM"))
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = fs::read(path).map_err(|cause| Error::Read { path: path.into(), cause })?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn fault(key: &str, message: impl ToString) -> Error {
    Error::Config { place: format!("tls.{key}"), message: message.to_string() }
}
