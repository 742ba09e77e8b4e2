CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.alerts (
    occasion text NOT NULL,
    kind text NOT NULL,
    till text NOT NULL,
    customer text,
    at_unix double precision NOT NULL
);
CREATE TABLE public.claims (
    token text NOT NULL,
    customer text NOT NULL,
    fingerprint text NOT NULL,
    request text NOT NULL,
    op text NOT NULL,
    version bigint NOT NULL,
    ticket text NOT NULL,
    at_unix double precision NOT NULL
);
CREATE TABLE public.customers (
    name text NOT NULL,
    version bigint NOT NULL,
    last_version bigint NOT NULL,
    erased bigint NOT NULL,
    unlocked bigint NOT NULL,
    rejections integer NOT NULL,
    digest bytea,
    fingerprints bytea,
    template bytea
);
CREATE TABLE public.devices (
    fingerprint text NOT NULL,
    public_key text NOT NULL,
    site text NOT NULL,
    device text NOT NULL,
    trust text NOT NULL,
    may_change boolean NOT NULL,
    ticket text NOT NULL,
    cursor bigint NOT NULL,
    seen_unix double precision NOT NULL,
    state text,
    reason text,
    pad text
);
CREATE TABLE public.events (
    id bigint NOT NULL,
    stream text NOT NULL,
    seq bigint NOT NULL,
    hash text NOT NULL,
    previous text NOT NULL,
    site text NOT NULL,
    device text NOT NULL,
    type text NOT NULL,
    received_unix double precision NOT NULL,
    at_unix double precision NOT NULL,
    payload bytea NOT NULL,
    customer text,
    outcome text,
    score double precision,
    stability double precision
);
CREATE SEQUENCE public.events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.events_id_seq OWNED BY public.events.id;
CREATE TABLE public.office (
    id integer NOT NULL,
    key_id text,
    last_order bigint NOT NULL
);
CREATE TABLE public.orders (
    number bigint NOT NULL,
    decree text NOT NULL,
    customer text NOT NULL,
    version bigint NOT NULL,
    origin text NOT NULL,
    at_unix double precision NOT NULL
);
CREATE TABLE public.receipts (
    fingerprint text NOT NULL,
    cursor bigint NOT NULL,
    at_unix double precision NOT NULL
);
CREATE TABLE public.streams (
    name text NOT NULL,
    signed_seq bigint NOT NULL,
    hash text,
    stored_seq bigint NOT NULL,
    last_seq bigint NOT NULL
);
ALTER TABLE ONLY public.events ALTER COLUMN id SET DEFAULT nextval('public.events_id_seq'::regclass);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (occasion);
ALTER TABLE ONLY public.claims
    ADD CONSTRAINT claims_pkey PRIMARY KEY (token);
ALTER TABLE ONLY public.customers
    ADD CONSTRAINT customers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_pkey PRIMARY KEY (fingerprint);
ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.office
    ADD CONSTRAINT office_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (fingerprint, cursor);
ALTER TABLE ONLY public.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (name);
CREATE INDEX devices_by_name ON public.devices USING btree (site, device);
CREATE UNIQUE INDEX events_once ON public.events USING btree (stream, seq);
CREATE INDEX ix_alerts_at_unix ON public.alerts USING btree (at_unix);
CREATE INDEX ix_alerts_customer ON public.alerts USING btree (customer);
CREATE INDEX ix_claims_customer ON public.claims USING btree (customer);
CREATE INDEX ix_claims_fingerprint ON public.claims USING btree (fingerprint);
CREATE INDEX ix_customers_version ON public.customers USING btree (version);
CREATE INDEX ix_events_customer ON public.events USING btree (customer);
CREATE INDEX ix_events_received_unix ON public.events USING btree (received_unix);
CREATE INDEX ix_orders_customer ON public.orders USING btree (customer);
