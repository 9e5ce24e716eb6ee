//! From a host to its addresses: the hosts file, then cached DNS.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::{pin::pin, time::Duration};

use futures_util::future::{Either, select};
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig, ResolverOpts};
use hickory_resolver::net::{DnsError, NetError, runtime::TokioRuntimeProvider};
use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::{Hosts, TokioResolver, lookup::Lookup, system_conf::read_system_conf};
use lacre_core::FailureKind;
use rustls::pki_types::ServerName;
use tokio::time::timeout;

use crate::{SendError, SetupError, Trust};

/// Some servers never answer for one of the two address families.
const WAIT_FOR_OTHER_FAMILY: Duration = Duration::from_millis(300);
/// Whoever has just added a missing record tries again at once.
const REMEMBER_MISSING_NAMES: Duration = Duration::from_secs(5);

pub(crate) struct Dns {
    // Asked apart from the resolver, which would still wait on DNS for the family that the file lacks.
    hosts: Hosts,
    resolver: TokioResolver,
}

impl Dns {
    pub fn new(servers: &[SocketAddr]) -> Result<Self, SetupError> {
        let (mut config, mut options) = match servers {
            [] => or_local_server(read_system_conf()),
            _ => configuration_for(servers),
        };
        // Servers are asked side by side, and a name may be known to only one of them.
        config.name_servers.iter_mut().for_each(|server| server.trust_negative_responses = false);
        options.use_hosts_file = ResolveHosts::Never;
        options.negative_max_ttl = Some(REMEMBER_MISSING_NAMES);
        let resolver = TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
            .with_options(options)
            .build()
            .map_err(|error| SetupError::Dns(error.to_string()))?;
        Ok(Self { hosts: Hosts::from_system().unwrap_or_default(), resolver })
    }

    /// At least one address.
    pub async fn resolve(
        &self,
        host: &ServerName<'_>,
        trust: Trust,
    ) -> Result<Vec<IpAddr>, SendError> {
        if let ServerName::IpAddress(address) = host {
            return Ok(vec![IpAddr::from(*address)]);
        }
        let host = host.to_str();
        let failed = |error| explain(&host, &error);
        let mut name = Name::from_ascii(&host).map_err(|error| failed(error.into()))?;
        // The machine's search domains are for the operator's names, not for a tenant's.
        name.set_fqdn(trust == Trust::Guarded);

        let listed = [RecordType::A, RecordType::AAAA]
            .map(|family| self.hosts.lookup_static_host(&Query::query(name.clone(), family)));
        let mut found: Vec<_> = listed.iter().flatten().flat_map(addresses).collect();
        if found.is_empty() {
            found = self.ask(name).await.map_err(failed)?;
        }
        if found.is_empty() {
            return Err(dns_failure(&host, NO_ADDRESS));
        }
        Ok(found)
    }

    async fn ask(&self, name: Name) -> Result<Vec<IpAddr>, NetError> {
        let v4 = pin!(self.resolver.lookup(name.clone(), RecordType::A));
        let v6 = pin!(self.resolver.lookup(name, RecordType::AAAA));
        let (Either::Left((first, other)) | Either::Right((first, other))) = select(v4, v6).await;
        let lookups = match first {
            Ok(first) => {
                [Some(first), timeout(WAIT_FOR_OTHER_FAMILY, other).await.ok().and_then(Result::ok)]
            }
            Err(first) => match other.await {
                Ok(second) => [Some(second), None],
                // That one family has no record says less than the other's failure.
                Err(second) => {
                    return Err(if first.is_no_records_found() { second } else { first });
                }
            },
        };
        Ok(lookups.iter().flatten().flat_map(addresses).collect())
    }
}

fn addresses(lookup: &Lookup) -> impl Iterator<Item = IpAddr> {
    lookup.answers().iter().filter_map(|record| record.data.ip_addr())
}

/// Without a usable `resolv.conf`, the C library asks this machine too.
fn or_local_server<E>(
    system: Result<(ResolverConfig, ResolverOpts), E>,
) -> (ResolverConfig, ResolverOpts) {
    system.unwrap_or_else(|_| configuration_for(&[(Ipv4Addr::LOCALHOST, 53).into()]))
}

fn configuration_for(servers: &[SocketAddr]) -> (ResolverConfig, ResolverOpts) {
    let servers = servers.iter().map(|address| {
        let mut server = NameServerConfig::udp_and_tcp(address.ip());
        server.connections.iter_mut().for_each(|connection| connection.port = address.port());
        server
    });
    (ResolverConfig::from_name_servers(servers.collect()), ResolverOpts::default())
}

const NO_ADDRESS: &str = "it has no A or AAAA record";

fn explain(host: &str, error: &NetError) -> SendError {
    match error {
        NetError::Io(error) if let Some(own) = SendError::exhaustion(error) => own,
        _ if error.is_nx_domain() => dns_failure(host, "there is no such name"),
        _ if error.is_no_records_found() => dns_failure(host, NO_ADDRESS),
        NetError::Dns(DnsError::ResponseCode(code)) => {
            dns_failure(host, &format!("DNS answered \"{code}\""))
        }
        NetError::Timeout => dns_failure(host, "DNS did not answer"),
        _ => dns_failure(host, &format!("DNS failed ({error})")),
    }
}

fn dns_failure(host: &str, cause: &str) -> SendError {
    SendError::receiver(FailureKind::Dns, format!("the host {host} does not resolve: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_resolv_conf_means_the_local_server() {
        let (config, _) = or_local_server(Err(std::io::ErrorKind::NotFound));
        let servers: Vec<_> = config.name_servers().iter().map(|server| server.ip).collect();
        assert_eq!(servers, [Ipv4Addr::LOCALHOST]);
    }
}
