//! Answers RocketMQ's admin requests from a store, as a broker and as a name server. It turns a
//! request into a reply and never writes; listening on ports is left to the caller.

mod broker;
mod caller;
mod current;
mod discovery;
mod groups;
mod inventory;
mod list;
mod neutral;
mod queries;
mod replies;

use serde_json::json;

pub(crate) use self::caller::Caller;
use self::discovery::{Addresses, NameServerView};
pub(crate) use self::inventory::{ServedNode, served_nodes};
pub use self::replies::Reply;
use super::wire::codes::{reply, request};
use super::wire::{Credentials, Frame};
use crate::error::{Error, Result, contain};
use crate::model::{BrokerName, MASTER};
use crate::query::Reader;

/// Answers RocketMQ's admin requests for one broker, for a host that has its own network layer.
///
/// It serves `GET_BROKER_RUNTIME_INFO` (28), `VIEW_BROKER_STATS_DATA` (315) and
/// `QUERY_TOPIC_CONSUME_BY_WHO` (300), and after [`advertise`](Self::advertise) a name server's
/// 105, 106 and 206, and the 202, 203, 208 and 328 that rocketmq-exporter then sends. Any other
/// request gets code 3. Answering blocks on the disk.
///
/// ```
/// use brokerstats::{Store, remoting::Responder};
///
/// # let folder = tempfile::tempdir()?;
/// let store = Store::builder(folder.path().join("stats.redb")).open()?;
/// let responder = Responder::new(store.reader());
/// let reply = responder.answer(315, [("statsName", "TOPIC_PUT_NUMS"), ("statsKey", "orders")]);
/// assert_eq!(reply.code, 1);
/// assert_eq!(reply.remark, "The stats <TOPIC_PUT_NUMS> <orders> not exist");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Responder {
    reader: Reader,
    /// The broker to answer for. `None` means the store's first broker, which need not exist yet.
    broker: Option<BrokerName>,
    node: u64,
    address: Option<String>,
    credentials: Option<Credentials>,
}

impl Responder {
    /// A responder for the first broker that the store came to know, open to any caller.
    pub fn new(reader: Reader) -> Self {
        Self {
            reader,
            broker: None,
            node: MASTER,
            address: None,
            credentials: None,
        }
    }

    /// Answers for this broker instead.
    pub fn broker(mut self, cluster: &str, name: &str) -> Result<Self> {
        self.broker = Some(BrokerName::new(cluster, name)?);
        Ok(self)
    }

    /// Also answers as a name server whose only broker is this one, at `HOST:PORT`.
    pub fn advertise(mut self, address: impl Into<String>) -> Self {
        self.address = Some(address.into());
        self
    }

    /// Refuses, with code 16, every request that is not signed with these keys.
    pub fn require_signature(self, access_key: &str, secret_key: &str) -> Result<Self> {
        Ok(self.with_credentials(Some(Credentials::new(access_key, secret_key)?)))
    }

    /// The reply to one whole frame. Both include their 4-byte length.
    ///
    /// A one-way request, or a frame that is itself a reply, gets `None`. An error means that the
    /// bytes are not a frame, and that their connection should be closed.
    pub fn respond(&self, frame: &[u8]) -> Result<Option<Vec<u8>>> {
        let request = Frame::decode(frame)?;
        self.with_own_address(|addresses| self.respond_among(&request, addresses, Caller::Other))
    }

    /// The reply to a request that the host has decoded: its code and its `extFields`.
    pub fn answer(
        &self,
        code: i32,
        fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Reply {
        let fields = fields.into_iter();
        let request = Frame {
            code,
            fields: fields
                .map(|(name, value)| (name.as_ref().to_owned(), value.as_ref().to_owned()))
                .collect(),
            ..Frame::default()
        };
        self.with_own_address(|addresses| self.reply(&request, addresses, Caller::Other))
    }

    /// Requires requests to be signed with `credentials`, if there are any.
    pub(crate) fn with_credentials(mut self, credentials: Option<Credentials>) -> Self {
        self.credentials = credentials;
        self
    }

    /// Answers for this node instead.
    pub(crate) fn at(mut self, served: &ServedNode) -> Self {
        (self.broker, self.node) = (Some(served.broker.clone()), served.node);
        self
    }

    /// Like [`Self::respond`], but also acts as the name server of every node that has an address.
    pub(crate) fn respond_among(
        &self,
        request: &Frame,
        addresses: Option<Addresses<'_>>,
        caller: Caller,
    ) -> Result<Option<Vec<u8>>> {
        // No request changes anything, so a request that wants no reply can be ignored.
        if !request.wants_reply() {
            return Ok(None);
        }
        let Reply { code, remark, body } = self.reply(request, addresses, caller);
        request.reply(code, remark, body).encode().map(Some)
    }

    /// Whether the request is signed with the keys, or none are needed.
    pub(crate) fn admits(&self, request: &Frame) -> bool {
        (self.credentials.as_ref()).is_none_or(|keys| keys.signed(request))
    }

    /// Whether the answer is a list of names, which can take tens of megabytes to make.
    pub(crate) fn lists_names(request: &Frame) -> bool {
        matches!(
            request.code,
            request::GET_ALL_TOPIC_LIST_FROM_NAMESERVER | request::QUERY_TOPIC_CONSUME_BY_WHO
        )
    }

    /// Calls `work` with the addresses of a name server that lists only this responder's node, or
    /// with `None` if no address is advertised.
    fn with_own_address<T>(&self, work: impl FnOnce(Option<Addresses<'_>>) -> T) -> T {
        let own = |served: &ServedNode| {
            let is_named = self.broker.as_ref().map(|own| *own == served.broker);
            let is_own = is_named.unwrap_or(served.index == 0) && served.node == self.node;
            self.address.clone().filter(|_| is_own)
        };
        work(self.address.is_some().then_some(&own))
    }

    fn reply(&self, request: &Frame, addresses: Option<Addresses<'_>>, caller: Caller) -> Reply {
        if !self.admits(request) {
            let remark = "check signature failed; sign with this server's access key and secret";
            return Reply::failure(reply::NO_PERMISSION, remark);
        }
        contain(|| self.dispatch(request, addresses, caller))
            .unwrap_or_else(|panic| Err(Error::io("answer", panic)))
            .unwrap_or_else(Reply::of_error)
    }

    fn dispatch(
        &self,
        frame: &Frame,
        addresses: Option<Addresses<'_>>,
        caller: Caller,
    ) -> Result<Reply> {
        let field = |name: &str| frame.fields.get(name).map(String::as_str);
        let topic = || field("topic").ok_or_else(|| Error::invalid("the request names no `topic`"));
        let group = || {
            field("consumerGroup")
                .ok_or_else(|| Error::invalid("the request names no `consumerGroup`"))
        };
        let reader = &self.reader;
        let discovery = addresses.map(|addresses| NameServerView { reader, addresses });
        match (frame.code, discovery) {
            (request::GET_BROKER_RUNTIME_INFO, _) => self.runtime_info(caller),
            (request::VIEW_BROKER_STATS_DATA, _) => {
                self.stats_data(field("statsName"), field("statsKey"), caller)
            }
            (request::QUERY_TOPIC_CONSUME_BY_WHO, _) if caller.is_exporter() => {
                current::groups(reader, topic()?)
            }
            (request::QUERY_TOPIC_CONSUME_BY_WHO, _) => discovery::groups(reader, topic()?),
            (request::GET_BROKER_CLUSTER_INFO, Some(discovery)) => discovery.clusters(caller),
            (request::GET_ALL_TOPIC_LIST_FROM_NAMESERVER, Some(discovery)) => {
                discovery.topics(caller)
            }
            (request::GET_ROUTEINFO_BY_TOPIC, Some(discovery)) => discovery.route(topic()?),
            // rocketmq-exporter sends the next requests to every broker that it discovers, and logs
            // an error if one is "not supported". It accepts these answers quietly.
            (request::GET_TOPIC_STATS_INFO, Some(_)) => self.topic_stats(topic()?, caller),
            (request::GET_ALL_PRODUCER_INFO, Some(_)) => Ok(Reply::success(&json!({ "data": {} }))),
            (request::GET_CONSUMER_CONNECTION_LIST, Some(_)) => self.clients(group()?),
            (request::GET_CONSUME_STATS, Some(_)) => {
                self.consume_stats(group()?, field("topic").filter(|topic| !topic.is_empty()))
            }
            // mqadmin 5.x shows no lag until it has seen that the topic is not a static one.
            (request::GET_TOPIC_CONFIG, Some(_)) => Ok(Reply::success(&json!({
                "perm": 0, "readQueueNums": 0, "topicName": topic()?, "writeQueueNums": 0,
            }))),
            (code, _) => Ok(Reply::failure(
                reply::REQUEST_CODE_NOT_SUPPORTED,
                format!(" request type {code} not supported"),
            )),
        }
    }
}
