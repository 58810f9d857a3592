//! Flight's calls. `arrow_flight`'s own Flight SQL layer is not used, as it cannot answer GetSchema.

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo,
    HandshakeRequest, HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
    encode::{DictionaryHandling, FlightDataEncoderBuilder},
    error::FlightError,
    flight_service_server::FlightService,
    sql::{
        ActionCreatePreparedStatementRequest, Any, Command, DoPutPreparedStatementResult,
        ProstMessageExt, TicketStatementQuery,
    },
};
use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use noctua_api::{GatewayClient, v1};
use prost::{Message, bytes::Bytes};
use tonic::{Code, Request, Response, Status, Streaming};

use crate::{
    Result,
    caller::{AUTHORIZATION, Caller, explained},
    catalogue,
    statement::{self, Statement},
};

const PREPARE: &str = "CreatePreparedStatement";
const CLOSE: &str = "ClosePreparedStatement";

type Many<T> = BoxStream<'static, Result<T>>;

pub(crate) struct Flight {
    pub(crate) gateway: GatewayClient,
}

impl Flight {
    fn open<T>(&self, request: Request<T>) -> (Caller, T) {
        (Caller::new(&self.gateway, request.metadata()), request.into_inner())
    }
}

#[tonic::async_trait]
impl FlightService for Flight {
    type HandshakeStream = Many<HandshakeResponse>;
    type ListFlightsStream = Many<FlightInfo>;
    type DoGetStream = Many<FlightData>;
    type DoPutStream = Many<PutResult>;
    type DoExchangeStream = Many<FlightData>;
    type DoActionStream = Many<arrow_flight::Result>;
    type ListActionsStream = Many<ActionType>;

    /// Checks the credential, and gives it back in the form to send from now on.
    async fn handshake(
        &self,
        request: Request<Streaming<HandshakeRequest>>,
    ) -> Result<Response<Self::HandshakeStream>> {
        let (caller, _) = self.open(request);
        let check = v1::CompileRequest { sql: "SELECT 1".to_owned(), ..Default::default() };
        match caller.gateway().compile(caller.request(check)).await {
            // A faulty model is for queries to report.
            Err(status) if status.code() != Code::FailedPrecondition => Err(explained(status, "")),
            _ => {
                let mut response = many([HandshakeResponse::default()]);
                if let Some(credential) = caller.credential() {
                    response.metadata_mut().insert(AUTHORIZATION, credential);
                }
                Ok(response)
            }
        }
    }

    async fn get_flight_info(
        &self,
        request: Request<FlightDescriptor>,
    ) -> Result<Response<FlightInfo>> {
        let (caller, descriptor) = self.open(request);
        let (schema, ticket) = plan(&descriptor, &caller).await?;
        let info = FlightInfo { schema: statement::encoded(&schema)?, ..FlightInfo::new() };
        let endpoint = FlightEndpoint::new().with_ticket(Ticket { ticket });
        Ok(Response::new(info.with_descriptor(descriptor).with_endpoint(endpoint)))
    }

    /// The work is done as the rows are fetched, so the first poll is the last.
    async fn poll_flight_info(
        &self,
        request: Request<FlightDescriptor>,
    ) -> Result<Response<PollInfo>> {
        Ok(self.get_flight_info(request).await?.map(|info| PollInfo::new().with_info(info)))
    }

    async fn get_schema(
        &self,
        request: Request<FlightDescriptor>,
    ) -> Result<Response<SchemaResult>> {
        let (caller, descriptor) = self.open(request);
        let (schema, _) = plan(&descriptor, &caller).await?;
        Ok(Response::new(SchemaResult { schema: statement::encoded(&schema)? }))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Result<Response<Self::DoGetStream>> {
        let (caller, ticket) = self.open(request);
        Ok(match command(&ticket.ticket)? {
            Command::TicketStatementQuery(ticket) => {
                rows(Statement::from_handle(ticket.statement_handle)?.run(&caller).await?)
            }
            other => rows(stream::iter([Ok(catalogue::answer(other, Some(&caller)).await?)])),
        })
    }

    /// Binds parameters, by giving the client a new handle that holds them.
    async fn do_put(
        &self,
        request: Request<Streaming<FlightData>>,
    ) -> Result<Response<Self::DoPutStream>> {
        let mut data = request.into_inner();
        let first = data.message().await?.unwrap_or_default();
        let descriptor = first.flight_descriptor.clone().unwrap_or_default();
        let statement = match command(&descriptor.cmd)? {
            Command::CommandPreparedStatementQuery(query) => {
                Statement::from_handle(query.prepared_statement_handle)?
            }
            other => return Err(catalogue::unsupported(&other)),
        };
        let bound = statement.bind(stream::iter([Ok(first)]).chain(data)).await?;
        let result =
            DoPutPreparedStatementResult { prepared_statement_handle: Some(bound.handle()) };
        Ok(many([PutResult { app_metadata: result.encode_to_vec().into() }]))
    }

    async fn do_action(&self, request: Request<Action>) -> Result<Response<Self::DoActionStream>> {
        let (caller, action) = self.open(request);
        match action.r#type.as_str() {
            PREPARE => {
                let body = Any::decode(action.body).ok().and_then(|any| any.unpack().ok()?);
                let ActionCreatePreparedStatementRequest { query, .. } =
                    body.ok_or_else(not_flight_sql)?;
                let prepared = Statement::prepare(&query, &caller).await?;
                Ok(many([arrow_flight::Result::new(prepared.as_any().encode_to_vec())]))
            }
            CLOSE => Ok(many([])),
            _ => Err(Status::unimplemented(format!("the only actions are {PREPARE} and {CLOSE}"))),
        }
    }

    async fn list_actions(&self, _: Request<Empty>) -> Result<Response<Self::ListActionsStream>> {
        let actions = [(PREPARE, "Prepares a query."), (CLOSE, "Closes a prepared query.")];
        let action = |(name, does): (&str, &str)| ActionType {
            r#type: name.to_owned(),
            description: does.to_owned(),
        };
        Ok(many(actions.map(action)))
    }

    async fn list_flights(
        &self,
        _: Request<Criteria>,
    ) -> Result<Response<Self::ListFlightsStream>> {
        Ok(many([]))
    }

    async fn do_exchange(
        &self,
        _: Request<Streaming<FlightData>>,
    ) -> Result<Response<Self::DoExchangeStream>> {
        Err(Status::unimplemented("DoExchange is not supported: only SQL queries run"))
    }
}

/// The schema of what `descriptor` asks for, and the ticket that fetches it.
async fn plan(descriptor: &FlightDescriptor, caller: &Caller) -> Result<(SchemaRef, Bytes)> {
    let statement = match command(&descriptor.cmd)? {
        Command::CommandStatementQuery(query) => Statement::new(query.query),
        Command::CommandPreparedStatementQuery(query) => {
            Statement::from_handle(query.prepared_statement_handle)?
        }
        other => {
            return Ok((catalogue::answer(other, None).await?.schema(), descriptor.cmd.clone()));
        }
    };
    let ticket = TicketStatementQuery { statement_handle: statement.handle() };
    Ok((statement.describe(caller).await?, ticket.as_any().encode_to_vec().into()))
}

fn command(bytes: &[u8]) -> Result<Command> {
    let any = Any::decode(bytes).ok().filter(|any| !any.type_url.is_empty());
    any.and_then(|any| Command::try_from(any).ok()).ok_or_else(not_flight_sql)
}

fn not_flight_sql() -> Status {
    Status::invalid_argument("this is not a Flight SQL command: use a Flight SQL client")
}

fn many<T: Send + 'static, const N: usize>(messages: [T; N]) -> Response<Many<T>> {
    Response::new(stream::iter(messages.map(Ok)).boxed())
}

fn rows(
    batches: impl Stream<Item = std::result::Result<RecordBatch, FlightError>> + Send + 'static,
) -> Response<Many<FlightData>> {
    // Any other handling would change the schema that the client was promised.
    let encoder =
        FlightDataEncoderBuilder::new().with_dictionary_handling(DictionaryHandling::Resend);
    Response::new(encoder.build(batches).err_into().boxed())
}
