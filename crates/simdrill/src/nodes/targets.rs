//! Turns a fault's targets into nodes, at the moment it starts.
//!
//! A random choice is the node whose name hashes highest under the episode's key, so it owes
//! nothing to the order in which nodes were added, or to other faults' draws.

use wildmatch::WildMatch;

use super::roster::{Member, Nodes};
use crate::fault::spec::Kind;
use crate::fault::target::{Target, Victims};
use crate::kernel::hash::mix;

impl Nodes {
    /// None if the episode must wait. `trigger` is the node that has reached the episode's moment,
    /// and `sent` counts the messages from one node to another.
    pub(crate) fn resolve(
        &self,
        kind: &Kind,
        key: u64,
        trigger: Option<u32>,
        sent: impl Fn(u32, u32) -> u64,
    ) -> Option<Victims> {
        let targets = kind.targets();
        let busiest = (targets.contains(&&Target::Busiest))
            .then(|| self.busiest(sent))
            .flatten();
        let rarest = (targets.contains(&&Target::RarestRole))
            .then(|| self.roles.rarest_holder())
            .flatten();
        let (mut sets, mut words) = (Vec::<Vec<u32>>::new(), Vec::new());
        for (position, &target) in targets.iter().enumerate() {
            let trigger = trigger.filter(|_| position == 0);
            let is_taken = |node: u32| sets.iter().any(|set| set.contains(&node));
            let is_free = |node: u32| {
                !is_taken(node)
                    && !targets.iter().any(|target| match target {
                        Target::Name(name) => **name == *self.name(node).text,
                        Target::Role(role) => self.roles.holder(role) == Some(node),
                        Target::RarestRole => rarest == Some(node),
                        Target::Busiest => busiest == Some(node),
                        _ => false,
                    })
            };
            // A node that is up and not otherwise named is preferred.
            let random = || {
                let key = mix(key, position as u64);
                let mut drawn = self.drawable();
                match trigger {
                    Some(trigger) => drawn.find(|&node| node == trigger),
                    None => drawn.max_by_key(|&node| {
                        (
                            is_free(node),
                            self.is_up(node),
                            mix(key, self.name(node).hash),
                        )
                    }),
                }
            };
            let mut set = match target {
                Target::Name(name) => vec![self.get(name)?],
                Target::Glob(pattern) => {
                    let pattern = WildMatch::new(pattern);
                    let matches = |member: &Member| {
                        pattern.matches(&member.name.text)
                            && !(kind.stops_node() && member.is_client())
                    };
                    self.those(matches).collect()
                }
                Target::Random => vec![random()?],
                Target::Role(role) => vec![self.roles.holder(role)?],
                Target::RarestRole => vec![rarest.or_else(random)?],
                Target::Busiest => vec![busiest.or_else(random)?],
            };
            set.retain(|&node| trigger.is_none_or(|trigger| trigger == node));
            let first = *set.first()?;
            let name = &self.name(first).text;
            words.push(match (target, self.roles.of(first)) {
                // In a partition, a node belongs to the first group that names it.
                (Target::Name(_), _) if matches!(kind, Kind::Partition(_)) && is_taken(first) => {
                    String::new()
                }
                (Target::Glob(pattern), _) if trigger.is_none() => pattern.clone(),
                (Target::Role(_) | Target::RarestRole, Some(role)) => format!("{name} ({role})"),
                _ => name.to_string(),
            });
            sets.push(set);
        }
        Some(Victims { sets, words })
    }

    fn busiest(&self, sent: impl Fn(u32, u32) -> u64) -> Option<u32> {
        let clients: Vec<u32> = self.those(Member::is_client).collect();
        let loads = self.those(Member::is_server).map(|server| {
            let load: u64 = clients.iter().map(|&client| sent(client, server)).sum();
            (load, self.name(server).hash, server)
        });
        let (load, _, server) = loads.max()?;
        (load > 0).then_some(server)
    }

    /// `@random` means a server, unless there are only clients.
    fn drawable(&self) -> impl Iterator<Item = u32> {
        let has_servers = self.all.iter().any(Member::is_server);
        self.those(move |member| member.is_server() || !has_servers)
    }

    fn those(&self, is_wanted: impl Fn(&Member) -> bool) -> impl Iterator<Item = u32> {
        (0..self.len()).filter(move |&node| is_wanted(&self.all[node as usize]))
    }
}
