//! How a node's requests and bytes in flight are divided among tenants.
//!
//! The slots are in three pools. Any webhook may draw on the common one. The other two are for
//! those that give a slot back soon: webhooks that answer quickly, and the first requests of
//! webhooks not yet known to be slow. So receivers that are slow or hang, however many and however
//! long their backlogs, leave room for everyone else.
//!
//! No tenant can take more than a part of any pool, and no webhook all that is left of one: the
//! fuller a pool, the less each may hold. The totals are never exceeded, except by a single payload
//! that is larger than the whole.

use foldhash::HashMap;
use lacre_store::TenantId;

const MOST_BYTES: usize = 128 << 20;
const COMMON_BYTES: usize = MOST_BYTES * 3 / 4;
const MOST_BYTES_OF_A_TENANT: usize = MOST_BYTES / 4;
/// The last eighth of the bytes is for payloads up to this size.
const SMALL: usize = 64 << 10;
/// How many requests a webhook may have open, and still draw on the pool for first requests.
pub(super) const FIRST_REQUESTS: usize = 2;

const COMMON: usize = 0;
const QUICK: usize = 1;
const FIRST: usize = 2;
/// Each pool's size and the most that one tenant may take of it, in sixteenths of all slots.
const POOLS: [(usize, usize); 3] = [(12, 2), (2, 2), (2, 1)];
/// The last so many common slots, or three quarters of them if that is less, go to webhooks of
/// unknown speed one each. If the first of a crowd took whole windows, the rest could not be tried.
const CROWD: usize = 1024;
/// A webhook may hold this many slots of a pool for each one that it leaves free.
const GREED: [usize; 3] = [8, 2, usize::MAX];

/// Requests that are open or reserved, by pool, and their payloads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Load {
    pools: [usize; 3],
    bytes: usize,
}

impl Load {
    fn requests(self) -> usize {
        self.pools.iter().sum()
    }
}

/// How soon a webhook is likely to give a slot back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Speed {
    Quick,
    Unknown,
    Slow,
}

pub(super) struct Slots {
    most: usize,
    total: Load,
    by_tenant: HashMap<TenantId, Load>,
}

impl Slots {
    pub fn new(most: usize) -> Self {
        Self { most, total: Load::default(), by_tenant: HashMap::default() }
    }

    /// Whether quick webhooks would still have half of their pool.
    pub fn can_lend(&self) -> bool {
        self.total.pools[COMMON] + self.total.pools[QUICK] < self.most * 13 / 16
    }

    pub fn taken(&self) -> usize {
        self.total.requests()
    }

    /// How many payloads of this size a webhook may add to its `own` load.
    pub fn room(&self, tenant: TenantId, own: Load, speed: Speed, size: usize) -> usize {
        let of_tenant = self.by_tenant.get(&tenant).copied().unwrap_or_default();
        let fit = |most: usize, load: Load| most.saturating_sub(load.bytes) / size.max(1);
        let common = fit(COMMON_BYTES, self.total).min(fit(MOST_BYTES_OF_A_TENANT, of_tenant));
        let reserve = match size <= SMALL {
            true => fit(MOST_BYTES, self.total),
            false => fit(MOST_BYTES * 7 / 8, self.total).min((of_tenant.requests() == 0).into()),
        };
        let by_bytes = common.max(reserve.min(first_requests(own, speed)));
        let by_pool = self.room_by_pool(of_tenant, own, speed).iter().sum::<usize>();
        let alone = usize::from(self.taken() == 0);
        by_bytes.min(by_pool).max(alone).min(self.most - self.taken())
    }

    fn room_by_pool(&self, of_tenant: Load, own: Load, speed: Speed) -> [usize; 3] {
        let quick = if speed == Speed::Quick { usize::MAX } else { 0 };
        // Once half of that pool has gone, the rest is spread over twice as many webhooks.
        let is_scarce = self.total.pools[FIRST] >= self.most / 16;
        let first = first_requests(own, speed).saturating_sub(is_scarce.into());
        let common = match speed {
            Speed::Unknown => (self.most * POOLS[COMMON].0 / 16 - CROWD.min(self.most * 9 / 16))
                .saturating_sub(self.total.pools[COMMON])
                .max((own.requests() == 0).into()),
            Speed::Quick | Speed::Slow => usize::MAX,
        };
        let wanted = [common, quick, first];
        [COMMON, QUICK, FIRST].map(|pool| {
            let (size, share) = POOLS[pool];
            let free = (self.most * size / 16).saturating_sub(self.total.pools[pool]);
            let free =
                free.min((self.most * share).div_ceil(16).saturating_sub(of_tenant.pools[pool]));
            let must_leave =
                (own.pools[pool] + free).saturating_sub(1) / GREED[pool].saturating_add(1);
            free.saturating_sub(must_leave).min(wanted[pool])
        })
    }

    /// Adds to a webhook's `own` load. What no pool has room for counts as common: the room was
    /// there when it was reserved.
    pub fn take(
        &mut self,
        tenant: TenantId,
        own: &mut Load,
        speed: Speed,
        (requests, bytes): (usize, usize),
    ) {
        let of_tenant = self.by_tenant.get(&tenant).copied().unwrap_or_default();
        let room = self.room_by_pool(of_tenant, *own, speed);
        let quick = requests.saturating_sub(room[COMMON]).min(room[QUICK]);
        let first = requests.saturating_sub(room[COMMON] + quick).min(room[FIRST]);
        let pools = [requests - quick - first, quick, first];
        for load in [&mut self.total, self.by_tenant.entry(tenant).or_default(), own] {
            *load = Load {
                pools: std::array::from_fn(|pool| load.pools[pool] + pools[pool]),
                bytes: load.bytes + bytes,
            };
        }
    }

    /// The scarcer pools get theirs back first.
    pub fn give_back(
        &mut self,
        tenant: TenantId,
        own: &mut Load,
        (requests, bytes): (usize, usize),
    ) {
        let first = requests.min(own.pools[FIRST]);
        let quick = (requests - first).min(own.pools[QUICK]);
        let pools = [requests - quick - first, quick, first];
        for load in [&mut self.total, self.by_tenant.entry(tenant).or_default(), own] {
            *load = Load {
                pools: std::array::from_fn(|pool| load.pools[pool] - pools[pool]),
                bytes: load.bytes - bytes,
            };
        }
    }

    pub fn forget_idle(&mut self) {
        self.by_tenant.retain(|_, load| load.requests() > 0);
    }

    pub fn check_invariants(&self) {
        let (requests, bytes) = (self.taken(), self.total.bytes);
        assert!(requests <= self.most, "{requests} requests are in flight");
        assert!(bytes <= MOST_BYTES || requests == 1, "{bytes} bytes are in flight");
        assert!(requests > 0 || bytes == 0, "{bytes} bytes belong to no request");
        assert_eq!(requests, self.by_tenant.values().map(|load| load.requests()).sum::<usize>());
        assert_eq!(bytes, self.by_tenant.values().map(|load| load.bytes).sum::<usize>());
    }
}

fn first_requests(own: Load, speed: Speed) -> usize {
    if speed == Speed::Slow { 0 } else { FIRST_REQUESTS.saturating_sub(own.requests()) }
}
