//! A REST catalog. The iceberg crate's client can commit only what its own transactions make.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, iter};

use iceberg::spec::TableMetadata;
use noctua_sql::TableName;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Entry;
use super::updates::{Version, is_faithful, requirements, updates};
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct RestCatalog {
    client: Client,
    uri: String,
    /// What every path but the configuration's starts with.
    prefix: String,
    properties: Arc<BTreeMap<String, String>>,
    /// The token that `credential` was last exchanged for, and when to get another.
    issued: Arc<Mutex<Option<(String, Instant)>>>,
}

impl fmt::Debug for RestCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RestCatalog").finish_non_exhaustive()
    }
}

impl RestCatalog {
    pub(super) async fn open(uri: &str, properties: &BTreeMap<String, String>) -> Result<Self> {
        let mut catalog = Self {
            client: Client::builder().timeout(TIMEOUT).build().map_err(unreachable)?,
            uri: uri.trim_end_matches('/').to_owned(),
            prefix: String::new(),
            properties: Arc::new(properties.clone()),
            issued: Arc::default(),
        };
        let warehouse = Vec::from_iter(properties.get_key_value("warehouse"));
        let config =
            catalog.send(catalog.request(Method::GET, "config").query(&warehouse), &[]).await?;
        let config = config.unwrap_or_default();
        let prefix = (config["overrides"]["prefix"].as_str())
            .or(properties.get("prefix").map(String::as_str))
            .or(config["defaults"]["prefix"].as_str());
        catalog.prefix =
            prefix.filter(|it| !it.is_empty()).map(|it| format!("{it}/")).unwrap_or_default();
        Ok(catalog)
    }

    pub(super) async fn tables(&self) -> Result<Vec<TableName>> {
        let (mut tables, mut parents) = (Vec::new(), vec![None::<String>]);
        while let Some(parent) = parents.pop() {
            let within = parent.as_ref().map(|parent| ("parent", parent.replace('.', "\u{1f}")));
            for levels in self.list("namespaces", "namespaces", within).await? {
                let levels: Vec<String> = serde_json::from_value(levels)?;
                let namespace = levels.join(".");
                // A catalog with no nesting may answer with the top level again.
                if parent.as_ref().is_some_and(|it| !namespace.starts_with(&format!("{it}."))) {
                    continue;
                }
                let found = self.list(&tables_path(&namespace), "identifiers", None).await?;
                let names = found.iter().filter_map(|table| table["name"].as_str());
                tables.extend(
                    names.map(|name| TableName { namespace: namespace.clone(), name: name.into() }),
                );
                parents.push(Some(namespace));
            }
        }
        Ok(tables)
    }

    pub(crate) async fn location(&self, name: &TableName) -> Result<Option<String>> {
        let request = self.request(Method::GET, &table_path(name)).query(&[("snapshots", "refs")]);
        self.send(request, &[StatusCode::NOT_FOUND]).await?.as_ref().map(location_in).transpose()
    }

    /// The protocol has no condition for this, so the table may change between the look and the drop.
    pub(super) async fn remove(&self, entry: &Entry) -> Result<bool> {
        if self.location(&entry.name).await?.as_ref() != Some(&entry.metadata_location) {
            return Ok(false);
        }
        let request = self.request(Method::DELETE, &table_path(&entry.name));
        let dropped =
            self.send(request.query(&[("purgeRequested", "false")]), &[StatusCode::NOT_FOUND]);
        Ok(dropped.await?.is_some())
    }

    /// Takes the table from `old` to `new`, or creates it, and gives what the catalog made of that.
    /// Gives nothing if another writer got there first.
    pub(crate) async fn commit(
        &self,
        name: &TableName,
        old: Option<Version<'_>>,
        new: Version<'_>,
    ) -> Result<Option<(String, TableMetadata)>> {
        if old.is_none() && !self.prepare(name, new.0).await? {
            return Ok(None);
        }
        let levels: Vec<_> = name.namespace.split('.').collect();
        let request = self.request(Method::POST, &table_path(name)).json(&json!({
            "identifier": {"namespace": levels, "name": name.name},
            "requirements": requirements(old, new.1),
            "updates": updates(old, new),
        }));
        let Some(mut table) = self.send(request, &[StatusCode::CONFLICT]).await? else {
            return Ok(None);
        };
        let (location, made) =
            (location_in(&table)?, serde_json::from_value(table["metadata"].take())?);
        if is_faithful(new.0, &made) {
            return Ok(Some((location, made)));
        }
        // It would be read wrongly.
        if old.is_none() {
            self.remove(&Entry { name: name.clone(), metadata_location: location }).await?;
        }
        Err(failed(format!(
            "it gave the columns or the partitioning of {name} other ids than it was sent"
        )))
    }

    /// Makes a new table's namespace, and tells the catalog that the table is coming, unless it exists.
    async fn prepare(&self, name: &TableName, table: &TableMetadata) -> Result<bool> {
        let levels: Vec<_> = name.namespace.split('.').collect();
        for depth in 1..=levels.len() {
            let path = format!("namespaces/{}", encoded(&levels[..depth].join("\u{1f}")));
            if self
                .send(self.request(Method::GET, &path), &[StatusCode::NOT_FOUND])
                .await?
                .is_none()
            {
                let namespace = json!({"namespace": levels[..depth], "properties": {}});
                let request = self.request(Method::POST, "namespaces").json(&namespace);
                self.send(request, &[StatusCode::CONFLICT]).await?;
            }
        }
        let request = self.request(Method::POST, &tables_path(&name.namespace)).json(&json!({
            "name": name.name,
            "location": table.location(),
            "schema": table.current_schema().as_ref(),
            "partition-spec": table.partition_specs_iter().min_by_key(|it| it.spec_id()).map(AsRef::as_ref),
            "stage-create": true,
        }));
        Ok(self.send(request, &[StatusCode::CONFLICT]).await?.is_some())
    }

    /// The items under `key`, from every page.
    async fn list(
        &self,
        path: &str,
        key: &str,
        filter: Option<(&str, String)>,
    ) -> Result<Vec<Value>> {
        let (mut items, mut next) = (Vec::new(), None);
        loop {
            let query = Vec::from_iter(filter.clone().into_iter().chain(next));
            let request = self.request(Method::GET, path).query(&query);
            let page = self.send(request, &[StatusCode::NOT_FOUND]).await?.unwrap_or_default();
            items.extend(page[key].as_array().into_iter().flatten().cloned());
            match page["next-page-token"].as_str() {
                None | Some("") => return Ok(items),
                Some(token) => next = Some(("pageToken", token.to_owned())),
            }
        }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}/v1/{}{path}", self.uri, self.prefix));
        let headers =
            self.properties.iter().filter_map(|(key, it)| Some((key.strip_prefix("header.")?, it)));
        headers.fold(request, |request, (name, value)| request.header(name, value))
    }

    /// The answer, or nothing if its status is one of the `expected` refusals.
    async fn send(
        &self,
        request: RequestBuilder,
        expected: &[StatusCode],
    ) -> Result<Option<Value>> {
        let token = self.token().await?;
        answer(token.into_iter().fold(request, RequestBuilder::bearer_auth), expected).await
    }

    /// The property `token`, or one for the OAuth client in `credential`.
    async fn token(&self) -> Result<Option<String>> {
        let property = |key: &str| self.properties.get(key).map(String::as_str);
        let Some(credential) = property("credential") else {
            return Ok(property("token").map(str::to_owned));
        };
        let mut issued = self.issued.lock().await;
        if issued.as_ref().is_none_or(|(_, due)| *due <= Instant::now()) {
            let (id, secret) = credential.split_once(':').unwrap_or(("", credential));
            let own = format!("{}/v1/oauth/tokens", self.uri);
            let request = self.client.post(property("oauth2-server-uri").unwrap_or(&own)).form(&[
                ("grant_type", "client_credentials"),
                ("client_id", id),
                ("client_secret", secret),
                ("scope", property("scope").unwrap_or("catalog")),
            ]);
            let grant = answer(request, &[]).await?.unwrap_or_default();
            let token = grant["access_token"].as_str().ok_or_else(|| failed("it gave no token"))?;
            let lifetime = grant["expires_in"].as_u64().unwrap_or(3600).min(86_400);
            *issued = Some((token.to_owned(), Instant::now() + Duration::from_secs(lifetime / 2)));
        }
        Ok(issued.as_ref().map(|(token, _)| token.clone()))
    }
}

async fn answer(request: RequestBuilder, expected: &[StatusCode]) -> Result<Option<Value>> {
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let body: Value =
        serde_json::from_slice(&response.bytes().await.map_err(unreachable)?).unwrap_or_default();
    if status.is_success() || expected.contains(&status) {
        return Ok(status.is_success().then_some(body));
    }
    let reason = body["error"]["message"].as_str().or(body["error"].as_str());
    Err(failed(format!("it answered {status}: {}", reason.unwrap_or("no reason given"))))
}

fn location_in(table: &Value) -> Result<String> {
    let location = table["metadata-location"].as_str().filter(|it| !it.is_empty());
    location.map(str::to_owned).ok_or_else(|| failed("it did not say where a table's metadata is"))
}

fn tables_path(namespace: &str) -> String {
    format!("namespaces/{}/tables", encoded(&namespace.replace('.', "\u{1f}")))
}

fn table_path(name: &TableName) -> String {
    format!("{}/{}", tables_path(&name.namespace), encoded(&name.name))
}

fn encoded(name: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(name, RESERVED).to_string()
}

fn failed(cause: impl Into<String>) -> Error {
    Error::Rest(cause.into())
}

/// Gives the root cause, and not the URL, which may hold a secret.
fn unreachable(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = iter::successors(Some(&error as &dyn std::error::Error), |&it| it.source());
    failed(causes.last().map(ToString::to_string).unwrap_or_default())
}
