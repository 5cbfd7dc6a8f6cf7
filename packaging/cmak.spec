# Packs the files that build.sh has staged.
%global debug_package %{nil}
%global _build_id_links none

Name: cmak
Epoch: 1
Version: %{cmak_version}
Release: 1
Summary: Console and API for managing Apache Kafka clusters
License: Apache-2.0
Requires(pre): /usr/sbin/useradd
Recommends: ca-certificates, cyrus-sasl-gssapi

%description
cmak shows brokers, topics, records and consumer lag. It manages topics,
offsets, ACLs, connectors and mirrors, and rebalances partitions.

It is one binary with no JVM, and replaces Yahoo's CMAK (Kafka Manager) with
the same flags, config file, state, URLs and API.

%install
cp -a %{staged}/. %{buildroot}/

%pre
getent passwd cmak >/dev/null ||
    useradd --system --user-group --home-dir /var/lib/cmak --no-create-home --shell /sbin/nologin cmak

# Debian has no systemd macros for RPM, and this must build there too.
%post
[ -d /var/lib/cmak ] || install -d -o cmak -g cmak -m 700 /var/lib/cmak
[ ! -d /run/systemd/system ] || systemctl daemon-reload || :

%preun
[ "$1" != 0 ] || [ ! -d /run/systemd/system ] || systemctl disable --now cmak.service || :

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" = 0 ] || systemctl try-restart cmak.service || :
fi

%files
/usr/bin/cmak
/usr/lib/systemd/system/cmak.service
/usr/share/cmak
%dir %attr(750, root, cmak) /etc/cmak
%config(noreplace) /etc/cmak/application.conf
%config(noreplace) %attr(600, root, root) /etc/default/cmak
%doc /usr/share/man/man1/cmak.1*
%doc /usr/share/doc/cmak
%license /usr/share/licenses/cmak
