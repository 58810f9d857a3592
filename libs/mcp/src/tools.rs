//! The tools, as agents are told of them.

use axum::http::request::Parts;
use noctua_api::Error;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    handler::server::{tool::ToolCallContext, wrapper::Parameters},
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation,
        ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    tool, tool_handler, tool_router,
};
use serde_json::Value;

use crate::{
    caller::Caller,
    catalogue::{self, Groupings, Search},
    failure,
    query::{self, Query, Run},
    values::{self, Values},
};

const INSTRUCTIONS: &str = "Noctua answers questions about a company's metrics, as its data team has \
    defined them. Read `guide` once. Find metrics with `search`, what they can be grouped and \
    filtered by with `list_dimensions`, and how a filter's values are spelt with \
    `dimension_values`. Then `run` one MinervaSQL query. Never guess a name, and never work out \
    one metric from the rows of another: ask for the grouping that you need.";

#[derive(Clone)]
pub(crate) struct Tools {
    caller: Caller,
}

#[tool_router]
impl Tools {
    pub(crate) fn new(caller: Caller) -> Self {
        Self { caller }
    }

    /// A short guide to MinervaSQL, with examples. Read it before writing a query.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    fn guide(&self) -> String {
        include_str!("guide.md").to_owned()
    }

    /// Finds metrics and dimensions by their names, descriptions and synonyms, best match first.
    /// With no query, lists them all.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn search(&self, Parameters(search): Parameters<Search>) -> CallToolResult {
        reply(catalogue::search(search, &self.caller).await, None)
    }

    /// Lists the dimensions by which all of these metrics can be grouped and filtered in one query.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn list_dimensions(&self, Parameters(asked): Parameters<Groupings>) -> CallToolResult {
        reply(catalogue::groupings(asked, &self.caller).await, None)
    }

    /// Lists a dimension's distinct values in order, to learn how to spell one in a filter.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn dimension_values(&self, Parameters(asked): Parameters<Values>) -> CallToolResult {
        reply(values::list(asked, &self.caller).await, None)
    }

    /// Checks a MinervaSQL query without reading data. Gives the columns that its answer would
    /// have, or what is wrong, where, and how to fix it.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn validate(&self, Parameters(asked): Parameters<Query>) -> CallToolResult {
        reply(query::validate(&asked, &self.caller).await, Some(&asked.sql))
    }

    /// Says how a MinervaSQL query would be answered, without reading data: the physical SQL, the
    /// tables or precomputed datasets that would serve it, and why others would not.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn explain(&self, Parameters(asked): Parameters<Query>) -> CallToolResult {
        reply(query::explain(&asked, &self.caller).await, Some(&asked.sql))
    }

    /// Runs a MinervaSQL query, such as `SELECT metric_time__month, AGG(revenue) FROM magic.all
    /// ORDER BY 1`. If `truncated` is true, the rows are only the first of the answer.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn run(&self, Parameters(asked): Parameters<Run>) -> CallToolResult {
        reply(query::run(&asked, &self.caller).await, Some(&asked.sql))
    }
}

#[tool_handler]
impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("noctua", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    /// Calls a tool as the sender of this very request, until the sender cancels it.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tools = match context.extensions.get::<Parts>() {
            Some(http) => Self::new(Caller::new(self.caller.gateway(), &http.headers)),
            None => self.clone(),
        };
        let (router, cancelled) = (Self::tool_router(), context.ct.clone());
        let call = router.call(ToolCallContext::new(&tools, request, context));
        let answer = cancelled.run_until_cancelled(call).await;
        answer.unwrap_or_else(|| Err(ErrorData::internal_error("the call was cancelled", None)))
    }
}

/// A failure is a result, not an error of the protocol, so that the agent gets to read it.
fn reply(outcome: Result<Value, Error>, sql: Option<&str>) -> CallToolResult {
    match outcome {
        Ok(answer) => CallToolResult::structured(answer),
        Err(error) => CallToolResult::structured_error(failure::describe(error, sql)),
    }
}
