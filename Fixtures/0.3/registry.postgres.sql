SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'SQL_ASCII';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.hwkey_admissions (
    host bytea NOT NULL,
    names bytea NOT NULL,
    lifetime bigint NOT NULL,
    demanded_pcrs bytea,
    demands_secure_boot bigint NOT NULL,
    certificate bytea
);
CREATE TABLE public.hwkey_challenges (
    challenge bytea NOT NULL,
    expires bigint NOT NULL,
    used bigint NOT NULL
);
CREATE TABLE public.hwkey_histories (
    pcr bigint NOT NULL,
    value bytea NOT NULL,
    events bytea NOT NULL
);
CREATE TABLE public.hwkey_hosts (
    id bytea NOT NULL,
    revoked bigint NOT NULL,
    quoted bigint,
    pcrs bytea,
    secure_boot bigint
);
CREATE TABLE public.hwkey_key_hosts (
    id bytea NOT NULL,
    host bytea NOT NULL
);
CREATE TABLE public.hwkey_keys (
    id bytea NOT NULL,
    app bytea NOT NULL,
    public_key bytea NOT NULL,
    format bytea NOT NULL,
    registered bigint NOT NULL,
    counter bigint NOT NULL
);
CREATE TABLE public.hwkey_revocations (
    id bytea NOT NULL
);
CREATE TABLE public.hwkey_skipped (
    id bytea NOT NULL,
    app bytea NOT NULL,
    counters bytea NOT NULL
);
CREATE TABLE public.hwkey_version (
    version bigint
);
COPY public.hwkey_admissions (host, names, lifetime, demanded_pcrs, demands_secure_boot, certificate) FROM stdin;
\.
COPY public.hwkey_challenges (challenge, expires, used) FROM stdin;
\\x703365442d725054753955486a6f797232394e517674594d496c5361733935536d4e324e6e4e7559794655	1798863958466	1
\.
COPY public.hwkey_histories (pcr, value, events) FROM stdin;
\.
COPY public.hwkey_hosts (id, revoked, quoted, pcrs, secure_boot) FROM stdin;
\\x38d1ec8b236a6d5f432040cc4a8afce781e170965e01c442eaf242fa94bed8c8	0	\N	\N	\N
\.
COPY public.hwkey_key_hosts (id, host) FROM stdin;
\\x937146dbefde85271710554a16efd10a1192b095a0c87bcf1570d7adbcbe9ba5	\\x38d1ec8b236a6d5f432040cc4a8afce781e170965e01c442eaf242fa94bed8c8
\.
COPY public.hwkey_keys (id, app, public_key, format, registered, counter) FROM stdin;
\\x937146dbefde85271710554a16efd10a1192b095a0c87bcf1570d7adbcbe9ba5	\\x6578616d706c652e636f6d	\\x0446c2312e8797ded3678ade37be557aaa25ae0e70a1a1330ce4306a996bdff28f33f66a8c051d17470ab626a4a3c0d7ce7f4ef717a724681e1e228f2bff276a58	\\x74706d	1798863658	0
\.
COPY public.hwkey_revocations (id) FROM stdin;
\.
COPY public.hwkey_skipped (id, app, counters) FROM stdin;
\.
COPY public.hwkey_version (version) FROM stdin;
2
\.
ALTER TABLE ONLY public.hwkey_admissions
    ADD CONSTRAINT hwkey_admissions_pkey PRIMARY KEY (host);
ALTER TABLE ONLY public.hwkey_challenges
    ADD CONSTRAINT hwkey_challenges_pkey PRIMARY KEY (challenge);
ALTER TABLE ONLY public.hwkey_histories
    ADD CONSTRAINT hwkey_histories_pkey PRIMARY KEY (pcr, value);
ALTER TABLE ONLY public.hwkey_hosts
    ADD CONSTRAINT hwkey_hosts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.hwkey_key_hosts
    ADD CONSTRAINT hwkey_key_hosts_host_id_key UNIQUE (host, id);
ALTER TABLE ONLY public.hwkey_key_hosts
    ADD CONSTRAINT hwkey_key_hosts_pkey PRIMARY KEY (id, host);
ALTER TABLE ONLY public.hwkey_keys
    ADD CONSTRAINT hwkey_keys_pkey PRIMARY KEY (id, app);
ALTER TABLE ONLY public.hwkey_revocations
    ADD CONSTRAINT hwkey_revocations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.hwkey_skipped
    ADD CONSTRAINT hwkey_skipped_pkey PRIMARY KEY (id, app);
CREATE INDEX hwkey_challenges_by_expiry ON public.hwkey_challenges USING btree (expires);
