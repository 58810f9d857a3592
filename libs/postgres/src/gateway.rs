//! The gateway, called as one user.

use std::collections::HashSet;
use std::vec;

use noctua_api::v1::query_response::Part;
use noctua_api::{CALLER_HEADER, ErrorKind, GatewayClient, v1};
use tonic::metadata::{AsciiMetadataValue, MetadataMap};
use tonic::{Request, Status, Streaming};

use crate::failure::{Failure, Result, state};
use crate::statement::Sql;
use crate::values::Column;

/// A client of the gateway that sends the user's credential with every call.
pub(crate) struct Gateway {
    client: GatewayClient,
    headers: MetadataMap,
}

/// A dimension or a metric, as a column of `magic.all`.
pub(crate) struct Offered {
    pub(crate) column: Column,
    pub(crate) description: Option<String>,
}

impl Gateway {
    pub(crate) fn new(
        client: GatewayClient,
        user: &str,
        password: Option<Vec<u8>>,
    ) -> Result<Self> {
        let mut headers = MetadataMap::new();
        if let Ok(user) = format!("{user:.200}").parse() {
            headers.insert(CALLER_HEADER, user);
        }
        if let Some(password) = password {
            let bearer = AsciiMetadataValue::try_from([b"Bearer ", &password[..]].concat());
            let mut bearer = bearer.map_err(|_| {
                Failure::new(state::INVALID_PASSWORD, "the password is not an API token or a JWT")
            })?;
            bearer.set_sensitive(true);
            headers.insert("authorization", bearer);
        }
        Ok(Self { client, headers })
    }

    /// Fails unless the gateway would take this user's queries.
    pub(crate) async fn admit(&self) -> Result<()> {
        let request = v1::CompileRequest { sql: "SELECT 1".into(), ..Default::default() };
        match self.client.clone().compile(self.request(request)).await.map_err(Failure::from) {
            Err(failure) if failure.state == state::INVALID_PASSWORD => {
                Err(failure.hint("give an API token or a JWT as the password"))
            }
            compiled => compiled.map(drop),
        }
    }

    pub(crate) async fn query(
        &self,
        sql: &Sql,
        settings: Vec<v1::Setting>,
        parameters: Vec<v1::Value>,
    ) -> Result<Answer> {
        let request = self.request(v1::QueryRequest {
            sql: sql.text.clone(),
            settings,
            encoding: v1::Encoding::Rows.into(),
            parameters,
            metric_query: None,
            metric_columns: true,
        });
        let placed = |status| place(status, sql);
        let mut parts = self.client.clone().query(request).await.map_err(placed)?.into_inner();
        match parts.message().await.map_err(placed)?.and_then(|response| response.part) {
            Some(Part::Header(header)) => {
                Ok(Answer { rest: Some(parts), ..Answer::of(columns(header.columns), Vec::new()) })
            }
            _ => Err(Failure::internal("the gateway's answer has no header")),
        }
    }

    pub(crate) async fn describe(
        &self,
        sql: &Sql,
        settings: Vec<v1::Setting>,
        parameters: Vec<v1::Value>,
    ) -> Result<Vec<Column>> {
        let request = v1::DescribeRequest {
            sql: sql.text.clone(),
            settings,
            parameters,
            metric_columns: true,
        };
        let described = self.client.clone().describe(self.request(request)).await;
        Ok(columns(described.map_err(|status| place(status, sql))?.into_inner().columns))
    }

    /// The columns of `magic.all` that this user may see: dimensions, then metrics.
    pub(crate) async fn offered(&self) -> Result<Vec<Offered>> {
        let request = self.request(v1::GetCatalogueRequest { types: true });
        let catalogue = self.client.clone().get_catalogue(request).await?.into_inner();
        let dimensions = catalogue.dimensions.into_iter().map(|it| Offered {
            column: Column::of(it.name, it.r#type),
            description: it.description,
        });
        let metrics = catalogue.metrics.into_iter().map(|it| Offered {
            // A sum has more digits than the decimals that it adds.
            column: Column { digits: None, ..Column::of(it.name, it.r#type) },
            description: it.description,
        });
        // A name that is both is one column, the dimension.
        let mut names = HashSet::new();
        Ok(dimensions.chain(metrics).filter(|it| names.insert(it.column.name.clone())).collect())
    }

    fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(self.headers.clone(), Default::default(), message)
    }
}

fn columns(columns: Vec<v1::Column>) -> Vec<Column> {
    columns.into_iter().map(|column| Column::of(column.name, column.r#type)).collect()
}

fn place(status: Status, sql: &Sql) -> Failure {
    let error = noctua_api::Error::from(status);
    // The gateway gives no place in SQL that it has translated, but an unknown name can be found.
    let named = || error.message.split('`').nth(1).filter(|_| error.kind == ErrorKind::UnknownName);
    let byte = error.span.map(|span| span.start).or_else(|| sql.find(named()?));
    let position = byte.and_then(|byte| sql.position(byte));
    Failure::from(error).at(position)
}

/// Rows that are still to be sent. Dropping it cancels the query.
pub(crate) struct Answer {
    pub(crate) columns: Vec<Column>,
    rows: vec::IntoIter<v1::Row>,
    rest: Option<Streaming<v1::QueryResponse>>,
}

impl Answer {
    /// An answer that is already whole.
    pub(crate) fn of(columns: Vec<Column>, rows: Vec<v1::Row>) -> Self {
        Self { columns, rows: rows.into_iter(), rest: None }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<v1::Row>> {
        loop {
            if let Some(row) = self.rows.next() {
                return Ok(Some(row));
            }
            let Some(rest) = &mut self.rest else { return Ok(None) };
            match rest.message().await?.map(|response| response.part) {
                Some(Some(Part::Rows(part))) => self.rows = part.rows.into_iter(),
                Some(_) => return Err(Failure::internal("the gateway sent a part without rows")),
                None => self.rest = None,
            }
        }
    }
}
