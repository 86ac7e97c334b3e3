//! Every error code, and the one place that says what to do about each.

/// What went wrong. Its snake-case name is the stable `code` of a problem document or a failed
/// command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    // Any request.
    InvalidRequest,
    BodyTooLarge,
    MethodNotAllowed,
    NoSuchRoute,
    RoleNotHere,
    Unauthorized,
    Forbidden,
    Overloaded,
    RateLimited,
    VersionMismatch,

    // Servers and settings.
    Unavailable,
    #[strum(serialize = "unavailable")]
    NotMigrated,
    #[strum(serialize = "unavailable")]
    NotGranted,
    #[strum(serialize = "unavailable")]
    ReadOnly,
    #[strum(serialize = "unavailable")]
    DiskFull,
    #[strum(serialize = "unavailable")]
    RedisFull,
    #[strum(serialize = "unavailable")]
    IndexBlocked,
    Fault,
    BadSetting,
    MissingTopic,
    /// No broker could ever have a topic of this name.
    IllegalTopic,
    /// A log no longer has, or never had, all that followed the stored position.
    PositionLost,
    ModelLoading,
    /// An embedder will not take a text, or the request that it came in.
    #[strum(serialize = "unavailable")]
    TextRefused,

    // Locks and leases.
    /// A lease was taken over, or its work was called off.
    Fenced,
    /// A lease cannot be released by hand.
    #[strum(serialize = "lease")]
    LeaseNotReleasable,
    LockHeld,
    UnknownLock,

    // Holds and orders.
    AlreadySold,
    BeingPaid,
    CancelRefReused,
    DatePassed,
    DepositLimit,
    HoldExpired,
    HoldReleased,
    HolderLimit,
    IdempotencyKeyReused,
    #[strum(serialize = "unavailable")]
    JournalFull,
    NotInOrder,
    NotOnSaleYet,
    NotTogether,
    PaymentRefReused,
    SaleClosed,
    SaleStopped,
    #[strum(serialize = "unavailable")]
    StockNotKept,
    Taken,
    TokenLost,
    Undecided,
    UnknownHold,
    UnknownId,
    UnknownOrder,
    UnknownRefund,
    UnknownSeat,
    UnknownSku,
    WrongToken,

    // Queues.
    UnknownLetter,
    UnknownQueue,
    UnknownSource,

    // The catalog and plans.
    BadFile,
    ImportConflict,
    UnknownPlan,
    UnknownProduct,

    // The search engine and rebuilds.
    #[strum(serialize = "fault")]
    AliasAstray,
    EngineRefused,
    IndexMissing,
    NoPreviousIndex,
    NoRebuild,
    NotInEngine,
    TooLarge,
    TooLate,
    UnknownSnapshot,
}

/// The family of a code, which picks the HTTP status and the exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The request is wrong.
    Invalid,
    Forbidden,
    NotFound,
    /// Understood, but the state of things does not allow it.
    Refused,
    /// A server is down or busy. It never counts against an item.
    Outage,
    /// Something that needs a person: a setting, or a fault of ours.
    Fault,
}

/// Whether to make the same call again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    Later,
    Never,
}

/// What a program and a person should do about an error.
pub(super) struct Handling {
    pub kind: Kind,
    pub retry: Retry,
    /// The next step, where it is the same for every error of the code.
    pub advice: Option<&'static str>,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Decides on retry and advice. Every code is listed, so a new one must be given its kind.
    pub(super) fn handling(self) -> Handling {
        use Code::*;
        let (kind, advice) = match self {
            InvalidRequest | BodyTooLarge | MethodNotAllowed => (Kind::Invalid, None),
            IdempotencyKeyReused | UnknownSeat => (Kind::Invalid, None),

            Unauthorized | Forbidden | WrongToken => (Kind::Forbidden, None),

            NoSuchRoute => (Kind::NotFound, Some("see /v1/openapi.json")),
            RoleNotHere | NotInEngine | UnknownHold | UnknownId | UnknownLetter | UnknownLock
            | UnknownOrder | UnknownPlan | UnknownProduct | UnknownQueue | UnknownRefund
            | UnknownSku | UnknownSnapshot | UnknownSource => (Kind::NotFound, None),

            HoldExpired => (Kind::Refused, Some("take a new one")),
            MissingTopic => (Kind::Refused, Some("create it or grant access")),
            NoPreviousIndex => (Kind::Refused, Some("restore a snapshot, or reindex")),
            TokenLost => (Kind::Refused, Some("release it, and hold the plan again")),
            TooLate => (Kind::Refused, Some("roll back once it is done")),
            AlreadySold | BadFile | BeingPaid | DatePassed | Fenced | HoldReleased
            | HolderLimit | ImportConflict | LeaseNotReleasable | LockHeld | NoRebuild
            | CancelRefReused | DepositLimit | NotInOrder | NotOnSaleYet | SaleClosed
            | NotTogether | PaymentRefReused | SaleStopped | Taken => (Kind::Refused, None),

            DiskFull => (Kind::Outage, Some("free space on that server's disk")),
            IndexBlocked => (
                Kind::Outage,
                Some("free the engine's disk, and lift the index's block"),
            ),
            NotGranted => (
                Kind::Outage,
                Some("restore the worker's access; `waypost-worker doctor` checks it"),
            ),
            ReadOnly => (
                Kind::Outage,
                Some("make it writable, or point its URL at the primary"),
            ),
            RedisFull => (
                Kind::Outage,
                Some("raise its maxmemory, or free some of its memory"),
            ),
            JournalFull => (Kind::Outage, Some("see `waypost status`")),
            NotMigrated => (Kind::Outage, Some("run `waypost-worker migrate`")),
            Overloaded | RateLimited => (Kind::Outage, Some("try again")),
            StockNotKept => (Kind::Outage, Some("check its memory and eviction policy")),
            Undecided => (Kind::Outage, Some("send it again")),
            ModelLoading | TextRefused | Unavailable => (Kind::Outage, None),

            AliasAstray | IndexMissing => (Kind::Fault, Some("run `waypost reindex`")),
            BadSetting | EngineRefused | Fault | IllegalTopic | PositionLost | TooLarge
            | VersionMismatch => (Kind::Fault, None),
        };
        let retry = match kind {
            Kind::Outage => Retry::Later,
            _ => Retry::Never,
        };
        Handling {
            kind,
            retry,
            advice,
        }
    }
}
