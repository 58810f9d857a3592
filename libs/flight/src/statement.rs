//! Describes and runs queries.

use arrow::{
    array::RecordBatch,
    datatypes::{DataType, Field, Schema, SchemaRef},
    ipc::reader::StreamReader,
};
use arrow_flight::{
    FlightData, IpcMessage, SchemaAsIpc, error::FlightError,
    sql::ActionCreatePreparedStatementResult,
};
use futures::{Stream, TryStreamExt, stream};
use noctua_api::v1::{self, query_response::Part, value::Kind};
use prost::{Message, bytes::Bytes};
use tonic::{Code, Status};

use crate::{
    Result,
    caller::{Caller, explained},
    parameters,
};

/// A query and the values of its parameters. Encoded, it is a handle.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Statement {
    #[prost(string, tag = "1")]
    sql: String,
    #[prost(message, repeated, tag = "2")]
    parameters: Vec<v1::Value>,
}

impl Statement {
    pub(crate) fn new(sql: String) -> Self {
        Self { sql, parameters: Vec::new() }
    }

    pub(crate) fn from_handle(handle: Bytes) -> Result<Self> {
        Self::decode(handle).map_err(|_| Status::invalid_argument("this is no statement's handle"))
    }

    pub(crate) fn handle(&self) -> Bytes {
        self.encode_to_vec().into()
    }

    /// Checks `sql` as far as that can be done with no values for its parameters.
    pub(crate) async fn prepare(
        sql: &str,
        caller: &Caller,
    ) -> Result<ActionCreatePreparedStatementResult> {
        let (sql, count) = parameters::numbered(sql)?;
        let statement = Self::new(sql);
        let nulls = vec![v1::Value { kind: Some(Kind::Null(0)) }; count];
        let dataset_schema =
            match (Self { parameters: nulls, ..statement.clone() }).describe(caller).await {
                Ok(schema) => encoded(&schema)?,
                // NULL will not do for a LIMIT or a shift. Any other fault comes again with the values.
                Err(status) if count > 0 && status.code() == Code::InvalidArgument => Bytes::new(),
                Err(status) => return Err(status),
            };
        // Any type can be bound, and text takes the type that its place needs.
        let field = |number| Field::new(format!("${number}"), DataType::Utf8, true);
        Ok(ActionCreatePreparedStatementResult {
            prepared_statement_handle: statement.handle(),
            dataset_schema,
            parameter_schema: encoded(&Schema::new((1..=count).map(field).collect::<Vec<_>>()))?,
        })
    }

    /// With the parameters in `data`, in place of any it had.
    pub(crate) async fn bind(
        self,
        data: impl Stream<Item = Result<FlightData>> + Send + 'static,
    ) -> Result<Self> {
        Ok(Self { parameters: parameters::read(data).await?, ..self })
    }

    pub(crate) async fn describe(&self, caller: &Caller) -> Result<SchemaRef> {
        let Self { sql, parameters } = self.clone();
        let request =
            v1::DescribeRequest { sql, parameters, metric_columns: true, ..Default::default() };
        let response = caller.gateway().describe(caller.request(request)).await;
        let arrow = response.map_err(|status| explained(status, &self.sql))?.into_inner().arrow;
        Ok(StreamReader::try_new(&arrow[..], None).map_err(FlightError::from)?.schema())
    }

    /// The rows, as the gateway sends them. Dropping the stream cancels the query.
    pub(crate) async fn run(
        self,
        caller: &Caller,
    ) -> Result<impl Stream<Item = std::result::Result<RecordBatch, FlightError>> + use<>> {
        let Self { sql, parameters } = self;
        let request = v1::QueryRequest {
            sql: sql.clone(),
            parameters,
            encoding: v1::Encoding::Arrow.into(),
            metric_columns: true,
            ..Default::default()
        };
        let response = caller.gateway().query(caller.request(request)).await;
        let parts = response.map_err(|status| explained(status, &sql))?.into_inner();
        let parts = parts.map_err(move |status| FlightError::from(explained(status, &sql)));
        let batches = parts.and_then(|response| async move {
            let batches: Vec<_> = match response.part {
                Some(Part::Arrow(arrow)) => StreamReader::try_new(&arrow[..], None)?.collect(),
                _ => Vec::new(),
            };
            Ok(stream::iter(batches).map_err(FlightError::from))
        });
        Ok(batches.try_flatten())
    }
}

/// A schema as Flight's messages hold one.
pub(crate) fn encoded(schema: &Schema) -> Result<Bytes> {
    let message = IpcMessage::try_from(SchemaAsIpc::new(schema, &Default::default()));
    Ok(message.map_err(FlightError::from)?.0)
}
