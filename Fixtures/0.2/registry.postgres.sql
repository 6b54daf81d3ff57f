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
CREATE TABLE public.hwkey_version (
    version bigint
);
COPY public.hwkey_challenges (challenge, expires, used) FROM stdin;
\\x38673872633631365859774e4167644a70626b4a32336f396a385f34452d5f714b4a77485670484c59516b	1798447558860	1
\.
COPY public.hwkey_histories (pcr, value, events) FROM stdin;
\.
COPY public.hwkey_hosts (id, revoked, quoted, pcrs, secure_boot) FROM stdin;
\\xfffb20f394417d6b655d1717457674e983ce2692596a46aca0b9cc75d9d158dc	0	\N	\N	\N
\.
COPY public.hwkey_key_hosts (id, host) FROM stdin;
\\xcf3d5614e14fcf6d234f474910f11d0593018a9fde833bfd2e6b244c120a47df	\\xfffb20f394417d6b655d1717457674e983ce2692596a46aca0b9cc75d9d158dc
\.
COPY public.hwkey_keys (id, app, public_key, format, registered, counter) FROM stdin;
\\xcf3d5614e14fcf6d234f474910f11d0593018a9fde833bfd2e6b244c120a47df	\\x6578616d706c652e636f6d	\\x04dd4c37eba976f5f620427e5f9bf91e9bf033baab85ab42e784814be658a42f122512f022a6965b7fea5832ae6df5715108f41b2f903172f51dd109f12e6a9cb1	\\x74706d	1798447258	0
\.
COPY public.hwkey_revocations (id) FROM stdin;
\.
COPY public.hwkey_version (version) FROM stdin;
1
\.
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
CREATE INDEX hwkey_challenges_by_expiry ON public.hwkey_challenges USING btree (expires);
