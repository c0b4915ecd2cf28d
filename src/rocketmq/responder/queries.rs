//! The questions to the reader that several kinds of request share.

use crate::error::{ErrorKind, Result};
use crate::model::BrokerName;
use crate::model::limits::ANSWER_KEYS;
use crate::query::{GroupLag, Query, Reader};

pub(super) fn query_for(broker: &BrokerName) -> Query {
    Query::new().cluster(broker.cluster()).broker(broker.name())
}

pub(super) fn group_rows(reader: &Reader, query: Query) -> Result<Vec<GroupLag>> {
    match reader.groups(&query.limit(ANSWER_KEYS)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        list => Ok(list?.groups),
    }
}
