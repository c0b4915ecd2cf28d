//! What a receiver is told, already in its language.

use std::collections::BTreeMap;

use crate::model::alerts::rules::DISK;
use crate::model::alerts::{AlertRecord, Language, Severity};
use crate::model::stats::join_parts;
use crate::time::{Calendar, Timestamp};

/// The start or the end of one alert.
#[derive(Clone, Debug)]
pub(crate) struct Notice {
    /// The label `alertname`.
    pub rule: String,
    pub severity: Severity,
    /// The other labels: those of `cluster`, `broker`, `topic`, `group`, `key` and `team` that apply.
    pub labels: BTreeMap<&'static str, String>,
    pub since: Timestamp,
    /// Set once the alert has ended.
    pub until: Option<Timestamp>,
    /// What is or was wrong, as a sentence. It holds users' names as they are.
    pub sentence: String,
    /// The page that tells more.
    pub link: String,
}

/// A message that is not about an alert: the daily digest.
#[derive(Clone, Debug)]
pub(crate) struct Digest {
    pub title: String,
    /// They hold users' names as they are. The most important come first.
    pub lines: Vec<String>,
    pub link: String,
}

/// The dashboard's address, as the people who get the messages can reach it. If it is empty, so is
/// every link.
#[derive(Clone, Debug, Default)]
pub(crate) struct Links(pub String);

impl Links {
    pub fn to(&self, parameters: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        match self.0.trim_end_matches('/') {
            "" => String::new(),
            base => format!("{base}/?{}", query.extend_pairs(parameters).finish()),
        }
    }

    pub fn home(&self) -> String {
        self.to(&[("page", "alerts")])
    }

    fn about(&self, alert: &AlertRecord) -> String {
        let subject = &alert.key.subject;
        let mut parameters = match (&subject.group, &subject.topic, &subject.broker) {
            (Some(group), ..) => vec![("page", "group"), ("name", group)],
            (_, Some(topic), _) => vec![("page", "topic"), ("name", topic)],
            _ if alert.key.rule == DISK.name => vec![("page", "capacity")],
            (.., Some(_)) => vec![("page", "brokers")],
            _ => vec![("page", "alerts")],
        };
        parameters.extend(subject.cluster.as_deref().map(|it| ("cluster", it)));
        self.to(&parameters)
    }
}

impl Notice {
    pub fn new(
        alert: &AlertRecord,
        language: Language,
        calendar: &Calendar,
        links: &Links,
    ) -> Self {
        let subject = &alert.key.subject;
        // Without its key, two alerts of one rule on a queue stat would have the same labels.
        let parts = [subject.topic.as_deref(), subject.group.as_deref()];
        let joined = join_parts(&Vec::from_iter(parts.into_iter().flatten()));
        let is_named = subject.name == joined
            || [&subject.broker, &subject.topic]
                .iter()
                .any(|part| part.as_ref() == Some(&subject.name));
        let labels = [
            ("cluster", subject.cluster.clone()),
            ("broker", subject.broker.clone()),
            ("topic", subject.topic.clone()),
            ("group", subject.group.clone()),
            ("key", (!is_named).then(|| subject.name.clone())),
            ("team", alert.team.clone()),
        ];
        Self {
            rule: alert.key.rule.clone(),
            severity: alert.key.severity,
            labels: labels
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
                .collect(),
            since: calendar.timestamp(alert.since),
            until: alert.until.map(|until| calendar.timestamp(until)),
            sentence: alert.sentence.in_language(language).to_owned(),
            link: links.about(alert),
        }
    }
}
