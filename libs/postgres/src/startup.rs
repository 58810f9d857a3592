//! From a new socket to a user whom the gateway knows: TLS, the startup packet and the password.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, BytesMut};
use pgwire::messages::startup::{Authentication, NegotiateProtocolVersion, Startup};
use pgwire::messages::{DecodeContext, Message};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Server;
use crate::failure::{Failure, Result, state};
use crate::gateway::Gateway;
use crate::wire::{Incoming, Outgoing, Socket};

const CANCEL_REQUEST: u32 = 80_877_102;
const SSL_REQUEST: u32 = 80_877_103;
const GSS_REQUEST: u32 = 80_877_104;
const PROTOCOL_3_0: i32 = 3 << 16;
const MAX_PACKET_BYTES: u32 = 10_000;

/// A client that asks for a session.
pub(crate) struct Greeting {
    packet: BytesMut,
    is_encrypted: bool,
}

/// Agrees on encryption and reads the startup packet. A cancellation is done, and gives nothing.
pub(crate) async fn greet(
    server: &Server,
    socket: TcpStream,
) -> Result<Option<(Box<dyn Socket>, Greeting)>> {
    socket.set_nodelay(true)?;
    let (mut socket, mut is_encrypted) = (Box::new(socket) as Box<dyn Socket>, false);
    loop {
        // Nothing is read ahead, so nothing sent in plain text can pass for encrypted.
        let length = socket.read_u32().await?;
        if !(8..=MAX_PACKET_BYTES).contains(&length) {
            return Err(Failure::protocol("invalid length of startup packet"));
        }
        let mut packet = BytesMut::new();
        packet.put_u32(length);
        packet.resize(length as usize, 0);
        socket.read_exact(&mut packet[4..]).await?;
        let mut body = &packet[4..];
        match (body.get_u32(), &server.options.tls) {
            (SSL_REQUEST, Some(tls)) if !is_encrypted => {
                socket.write_all(b"S").await?;
                (socket, is_encrypted) = (Box::new(tls.accept(socket).await?), true);
            }
            (SSL_REQUEST | GSS_REQUEST, _) => {
                socket.write_all(b"N").await?;
                socket.flush().await?;
            }
            // Most clients send this in plain text, even for a session that is encrypted.
            (CANCEL_REQUEST, _) => {
                if body.len() == 8 {
                    server.cancellers.cancel((body.get_i32(), body.get_i32()));
                }
                socket.shutdown().await?;
                return Ok(None);
            }
            _ => return Ok(Some((socket, Greeting { packet, is_encrypted }))),
        }
    }
}

/// The gateway as this user, and the parameters of the startup packet.
pub(crate) async fn authenticate(
    server: &Server,
    Greeting { mut packet, is_encrypted }: Greeting,
    incoming: &mut Incoming,
    outgoing: &mut Outgoing,
) -> Result<(Gateway, BTreeMap<String, String>)> {
    if server.options.tls.is_some() && !is_encrypted {
        let refusal = Failure::new(state::INVALID_AUTHORIZATION, "this server requires TLS");
        return Err(refusal.hint("connect with sslmode=verify-full or sslmode=require"));
    }
    let startup = Startup::decode(&mut packet, &DecodeContext::default()).ok().flatten();
    let startup =
        startup.ok_or_else(|| Failure::protocol("expected a startup packet of protocol 3"))?;
    let (extensions, parameters): (BTreeMap<_, _>, BTreeMap<_, _>) =
        startup.parameters.into_iter().partition(|(name, _)| name.starts_with("_pq_."));
    if startup.protocol_number_minor > 0 || !extensions.is_empty() {
        outgoing
            .send(NegotiateProtocolVersion::new(PROTOCOL_3_0, extensions.into_keys().collect()))?;
    }
    let Some(user) = parameters.get("user") else {
        return Err(Failure::new(state::INVALID_AUTHORIZATION, "the startup packet names no user"));
    };
    let mut password = None;
    if server.options.asks_password {
        // The gateway needs the token itself, which MD5 and SCRAM would not give.
        outgoing.send(Authentication::CleartextPassword)?;
        outgoing.flush().await?;
        password = Some(incoming.password().await?);
    }
    let gateway = Gateway::new(server.gateway.clone(), user, password)?;
    gateway.admit().await?;
    outgoing.send(Authentication::Ok)?;
    Ok((gateway, parameters))
}
