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
\\x77353751525077756c715a484855715647337279456b67755130764d664a6c4d4a42564f44496971305030	1798173528373	1
\.
COPY public.hwkey_keys (id, app, public_key, format, registered, counter) FROM stdin;
\\x63e107bf27baf5e2b295fc7159f066479d325da3463b5615d0756a831e55a6d7	\\x6578616d706c652e636f6d	\\x042ba153b2f63a41a9980e1064aed332ff4294d2ee3794395e33127e09dac5a4b7d8b2a452762d478dfbef4b7413612a19dfa788bf41366ac45e7451d254e1d716	\\x74706d	1798173228	0
\.
COPY public.hwkey_revocations (id) FROM stdin;
\.
COPY public.hwkey_version (version) FROM stdin;
1
\.
ALTER TABLE ONLY public.hwkey_challenges
    ADD CONSTRAINT hwkey_challenges_pkey PRIMARY KEY (challenge);
ALTER TABLE ONLY public.hwkey_keys
    ADD CONSTRAINT hwkey_keys_pkey PRIMARY KEY (id, app);
ALTER TABLE ONLY public.hwkey_revocations
    ADD CONSTRAINT hwkey_revocations_pkey PRIMARY KEY (id);
CREATE INDEX hwkey_challenges_by_expiry ON public.hwkey_challenges USING btree (expires);
