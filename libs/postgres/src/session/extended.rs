//! The messages of the extended query protocol.

use pgwire::messages::PgWireFrontendMessage as Message;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, CloseComplete, Parse, ParseComplete,
    TARGET_TYPE_BYTE_STATEMENT as STATEMENT,
};

use super::Session;
use super::store::{Portal, Prepared};
use crate::failure::{Failure, Result};
use crate::statement;
use crate::values::{Formats, Type, read_parameter, stand_in};

impl Session<'_> {
    pub(super) async fn extended(&mut self, message: Message, executes_next: bool) -> Result<()> {
        match message {
            Message::Parse(parse) => self.parse(parse),
            Message::Bind(bind) => self.bind(bind),
            Message::Describe(describe) if describe.target_type == STATEMENT => {
                let prepared = self.store.statement(&describe.name.unwrap_or_default())?;
                // Text takes the type that its place needs, so it will do for any parameter.
                let oids =
                    prepared.oids.iter().map(|oid| if *oid == 0 { Type::Text.oid() } else { *oid });
                self.outgoing.send(ParameterDescription::new(oids.collect()))?;
                let parameters = prepared.oids.iter().copied().map(stand_in).collect();
                self.describe(&mut Portal::new(prepared, parameters, Formats::default()), false)
                    .await
            }
            Message::Describe(describe) => {
                let name = describe.name.unwrap_or_default();
                let mut portal = self.store.take_portal(&name)?;
                self.describe(&mut portal, executes_next).await?;
                self.store.open(name, portal)
            }
            Message::Execute(execute) => {
                let name = execute.name.unwrap_or_default();
                let mut portal = self.store.take_portal(&name)?;
                let limit = u64::try_from(execute.max_rows).ok().filter(|limit| *limit > 0);
                self.execute(&mut portal, limit).await?;
                // A command is run once, and may have been the one that closes every portal.
                if portal.answer.is_some() { self.store.open(name, portal) } else { Ok(()) }
            }
            Message::Close(close) => {
                let name = close.name.unwrap_or_default();
                match close.target_type {
                    STATEMENT => self.store.deallocate(&name),
                    _ => drop(self.store.portals.remove(&name)),
                }
                self.outgoing.send(CloseComplete::new())
            }
            _ => Err(Failure::protocol("unexpected message")),
        }
    }

    fn parse(&mut self, Parse { name, query, type_oids: mut oids, .. }: Parse) -> Result<()> {
        if name.is_none() {
            self.store.deallocate("");
        }
        let (statement, implied) = statement::read_one(&query)?;
        self.allow(&statement)?;
        oids.resize(oids.len().max(implied.len()), 0);
        for (oid, implied) in oids.iter_mut().zip(implied) {
            if [0, Type::Unknown.oid()].contains(oid) {
                *oid = implied.map_or(0, Type::oid);
            }
        }
        self.store
            .prepare(name.unwrap_or_default(), Prepared::new(statement, oids, query.len()))?;
        self.outgoing.send(ParseComplete::new())
    }

    fn bind(&mut self, bind: Bind) -> Result<()> {
        let prepared = self.store.statement(&bind.statement_name.unwrap_or_default())?;
        self.allow(&prepared.statement)?;
        let (given, needed) = (bind.parameters.len(), prepared.oids.len());
        if given != needed {
            let message = format!("{given} parameters were given, but the statement has {needed}");
            return Err(Failure::protocol(message));
        }
        let formats = Formats::new(bind.parameter_format_codes)?;
        formats.cover(given)?;
        let zone = self.transaction.variables().zone();
        let parameters =
            bind.parameters.iter().zip(&prepared.oids).enumerate().map(|(at, (bytes, oid))| {
                read_parameter(at + 1, *oid, bytes.as_deref(), formats.is_binary(at), zone)
            });
        let parameters = parameters.collect::<Result<_>>()?;
        let portal =
            Portal::new(prepared, parameters, Formats::new(bind.result_column_format_codes)?);
        self.store.open(bind.portal_name.unwrap_or_default(), portal)?;
        self.outgoing.send(BindComplete::new())
    }

    async fn describe(&mut self, portal: &mut Portal, starts: bool) -> Result<()> {
        match self.describe_portal(portal, starts).await? {
            Some(columns) => {
                portal.prepared.tell(&columns);
                self.send_description(&columns, &portal.formats)
            }
            None => self.outgoing.send(NoData::new()),
        }
    }
}
