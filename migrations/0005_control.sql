-- Who changed what. The id is the command's, so a command sent twice acts once.
CREATE TABLE audit (
    id uuid PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    action text NOT NULL,
    reason text,
    receipt jsonb
);
CREATE INDEX ON audit (at);

CREATE TABLE paused_job (
    name text PRIMARY KEY
);

-- When each scheduled job last fell due. The worker that moves it on is the one that runs the job.
CREATE TABLE schedule (
    name text PRIMARY KEY,
    last_due timestamptz NOT NULL
);

CREATE TABLE plan_run (
    id uuid PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    text text NOT NULL,
    reply jsonb NOT NULL,
    trace json NOT NULL
);
CREATE INDEX ON plan_run (at);
