-- The tables that describe a database, with the columns that they have in PostgreSQL 15. Where a row does not give
-- a value, it has NULL or, in a NOT NULL column, 0, false or nothing.

CREATE TABLE information_schema.columns (
  table_catalog text, table_schema text, table_name text, column_name text, ordinal_position int4,
  column_default text, is_nullable text, data_type text, character_maximum_length int4, character_octet_length int4,
  numeric_precision int4, numeric_precision_radix int4, numeric_scale int4, datetime_precision int4,
  interval_type text, interval_precision int4, character_set_catalog text, character_set_schema text,
  character_set_name text, collation_catalog text, collation_schema text, collation_name text, domain_catalog text,
  domain_schema text, domain_name text, udt_catalog text, udt_schema text, udt_name text, scope_catalog text,
  scope_schema text, scope_name text, maximum_cardinality int4, dtd_identifier text, is_self_referencing text,
  is_identity text, identity_generation text, identity_start text, identity_increment text, identity_maximum text,
  identity_minimum text, identity_cycle text, is_generated text, generation_expression text, is_updatable text);

CREATE TABLE information_schema.constraint_column_usage (
  table_catalog text, table_schema text, table_name text, column_name text, constraint_catalog text,
  constraint_schema text, constraint_name text);

CREATE TABLE information_schema.key_column_usage (
  constraint_catalog text, constraint_schema text, constraint_name text, table_catalog text, table_schema text,
  table_name text, column_name text, ordinal_position int4, position_in_unique_constraint int4);

CREATE TABLE information_schema.referential_constraints (
  constraint_catalog text, constraint_schema text, constraint_name text, unique_constraint_catalog text,
  unique_constraint_schema text, unique_constraint_name text, match_option text, update_rule text, delete_rule text);

CREATE TABLE information_schema.schemata (
  catalog_name text, schema_name text, schema_owner text, default_character_set_catalog text,
  default_character_set_schema text, default_character_set_name text, sql_path text);

CREATE TABLE information_schema.table_constraints (
  constraint_catalog text, constraint_schema text, constraint_name text, table_catalog text, table_schema text,
  table_name text, constraint_type text, is_deferrable text, initially_deferred text, enforced text,
  nulls_distinct text);

CREATE TABLE information_schema.tables (
  table_catalog text, table_schema text, table_name text, table_type text, self_referencing_column_name text,
  reference_generation text, user_defined_type_catalog text, user_defined_type_schema text,
  user_defined_type_name text, is_insertable_into text, is_typed text, commit_action text);

CREATE TABLE information_schema.views (
  table_catalog text, table_schema text, table_name text, view_definition text, check_option text, is_updatable text,
  is_insertable_into text, is_trigger_updatable text, is_trigger_deletable text, is_trigger_insertable_into text);

CREATE TABLE pg_catalog.pg_am (
  oid oid NOT NULL, amname text NOT NULL, amhandler regproc NOT NULL, amtype text NOT NULL);

CREATE TABLE pg_catalog.pg_attrdef (
  oid oid NOT NULL, adrelid oid NOT NULL, adnum int2 NOT NULL, adbin text NOT NULL);

CREATE TABLE pg_catalog.pg_attribute (
  attrelid oid NOT NULL, attname text NOT NULL, atttypid oid NOT NULL, attstattarget int4 NOT NULL,
  attlen int2 NOT NULL, attnum int2 NOT NULL, attndims int4 NOT NULL, attcacheoff int4 NOT NULL,
  atttypmod int4 NOT NULL, attbyval bool NOT NULL, attalign text NOT NULL, attstorage text NOT NULL,
  attcompression text NOT NULL, attnotnull bool NOT NULL, atthasdef bool NOT NULL, atthasmissing bool NOT NULL,
  attidentity text NOT NULL, attgenerated text NOT NULL, attisdropped bool NOT NULL, attislocal bool NOT NULL,
  attinhcount int4 NOT NULL, attcollation oid NOT NULL, attacl text[], attoptions text[], attfdwoptions text[],
  attmissingval text);

CREATE TABLE pg_catalog.pg_auth_members (
  roleid oid NOT NULL, member oid NOT NULL, grantor oid NOT NULL, admin_option bool NOT NULL);

CREATE TABLE pg_catalog.pg_class (
  oid oid NOT NULL, relname text NOT NULL, relnamespace oid NOT NULL, reltype oid NOT NULL, reloftype oid NOT NULL,
  relowner oid NOT NULL, relam oid NOT NULL, relfilenode oid NOT NULL, reltablespace oid NOT NULL,
  relpages int4 NOT NULL, reltuples float4 NOT NULL, relallvisible int4 NOT NULL, reltoastrelid oid NOT NULL,
  relhasindex bool NOT NULL, relisshared bool NOT NULL, relpersistence text NOT NULL, relkind text NOT NULL,
  relnatts int2 NOT NULL, relchecks int2 NOT NULL, relhasrules bool NOT NULL, relhastriggers bool NOT NULL,
  relhassubclass bool NOT NULL, relrowsecurity bool NOT NULL, relforcerowsecurity bool NOT NULL,
  relispopulated bool NOT NULL, relreplident text NOT NULL, relispartition bool NOT NULL, relrewrite oid NOT NULL,
  relfrozenxid int4 NOT NULL, relminmxid int4 NOT NULL, relacl text[], reloptions text[], relpartbound text);

CREATE TABLE pg_catalog.pg_collation (
  oid oid NOT NULL, collname text NOT NULL, collnamespace oid NOT NULL, collowner oid NOT NULL,
  collprovider text NOT NULL, collisdeterministic bool NOT NULL, collencoding int4 NOT NULL, collcollate text,
  collctype text, colliculocale text, collversion text);

CREATE TABLE pg_catalog.pg_constraint (
  oid oid NOT NULL, conname text NOT NULL, connamespace oid NOT NULL, contype text NOT NULL,
  condeferrable bool NOT NULL, condeferred bool NOT NULL, convalidated bool NOT NULL, conrelid oid NOT NULL,
  contypid oid NOT NULL, conindid oid NOT NULL, conparentid oid NOT NULL, confrelid oid NOT NULL,
  confupdtype text NOT NULL, confdeltype text NOT NULL, confmatchtype text NOT NULL, conislocal bool NOT NULL,
  coninhcount int4 NOT NULL, connoinherit bool NOT NULL, conkey int2[], confkey int2[], conpfeqop oid[],
  conppeqop oid[], conffeqop oid[], confdelsetcols int2[], conexclop oid[], conbin text);

CREATE TABLE pg_catalog.pg_database (
  oid oid NOT NULL, datname text NOT NULL, datdba oid NOT NULL, encoding int4 NOT NULL, datlocprovider text NOT NULL,
  datistemplate bool NOT NULL, datallowconn bool NOT NULL, datconnlimit int4 NOT NULL, datfrozenxid int4 NOT NULL,
  datminmxid int4 NOT NULL, dattablespace oid NOT NULL, datcollate text NOT NULL, datctype text NOT NULL,
  daticulocale text, datcollversion text, datacl text[]);

CREATE TABLE pg_catalog.pg_depend (
  classid oid NOT NULL, objid oid NOT NULL, objsubid int4 NOT NULL, refclassid oid NOT NULL, refobjid oid NOT NULL,
  refobjsubid int4 NOT NULL, deptype text NOT NULL);

CREATE TABLE pg_catalog.pg_description (
  objoid oid NOT NULL, classoid oid NOT NULL, objsubid int4 NOT NULL, description text NOT NULL);

CREATE TABLE pg_catalog.pg_enum (
  oid oid NOT NULL, enumtypid oid NOT NULL, enumsortorder float4 NOT NULL, enumlabel text NOT NULL);

CREATE TABLE pg_catalog.pg_extension (
  oid oid NOT NULL, extname text NOT NULL, extowner oid NOT NULL, extnamespace oid NOT NULL,
  extrelocatable bool NOT NULL, extversion text NOT NULL, extconfig oid[], extcondition text[]);

CREATE TABLE pg_catalog.pg_foreign_server (
  oid oid NOT NULL, srvname text NOT NULL, srvowner oid NOT NULL, srvfdw oid NOT NULL, srvtype text, srvversion text,
  srvacl text[], srvoptions text[]);

CREATE TABLE pg_catalog.pg_foreign_table (
  ftrelid oid NOT NULL, ftserver oid NOT NULL, ftoptions text[]);

CREATE TABLE pg_catalog.pg_index (
  indexrelid oid NOT NULL, indrelid oid NOT NULL, indnatts int2 NOT NULL, indnkeyatts int2 NOT NULL,
  indisunique bool NOT NULL, indnullsnotdistinct bool NOT NULL, indisprimary bool NOT NULL,
  indisexclusion bool NOT NULL, indimmediate bool NOT NULL, indisclustered bool NOT NULL, indisvalid bool NOT NULL,
  indcheckxmin bool NOT NULL, indisready bool NOT NULL, indislive bool NOT NULL, indisreplident bool NOT NULL,
  indkey int2vector NOT NULL, indcollation oidvector NOT NULL, indclass oidvector NOT NULL,
  indoption int2vector NOT NULL, indexprs text, indpred text);

CREATE TABLE pg_catalog.pg_indexes (
  schemaname text, tablename text, indexname text, tablespace text, indexdef text);

CREATE TABLE pg_catalog.pg_inherits (
  inhrelid oid NOT NULL, inhparent oid NOT NULL, inhseqno int4 NOT NULL, inhdetachpending bool NOT NULL);

CREATE TABLE pg_catalog.pg_language (
  oid oid NOT NULL, lanname text NOT NULL, lanowner oid NOT NULL, lanispl bool NOT NULL, lanpltrusted bool NOT NULL,
  lanplcallfoid oid NOT NULL, laninline oid NOT NULL, lanvalidator oid NOT NULL, lanacl text[]);

CREATE TABLE pg_catalog.pg_matviews (
  schemaname text, matviewname text, matviewowner text, tablespace text, hasindexes bool, ispopulated bool,
  definition text);

CREATE TABLE pg_catalog.pg_namespace (
  oid oid NOT NULL, nspname text NOT NULL, nspowner oid NOT NULL, nspacl text[]);

CREATE TABLE pg_catalog.pg_opclass (
  oid oid NOT NULL, opcmethod oid NOT NULL, opcname text NOT NULL, opcnamespace oid NOT NULL, opcowner oid NOT NULL,
  opcfamily oid NOT NULL, opcintype oid NOT NULL, opcdefault bool NOT NULL, opckeytype oid NOT NULL);

CREATE TABLE pg_catalog.pg_partitioned_table (
  partrelid oid NOT NULL, partstrat text NOT NULL, partnatts int2 NOT NULL, partdefid oid NOT NULL,
  partattrs int2vector NOT NULL, partclass oidvector NOT NULL, partcollation oidvector NOT NULL, partexprs text);

CREATE TABLE pg_catalog.pg_policy (
  oid oid NOT NULL, polname text NOT NULL, polrelid oid NOT NULL, polcmd text NOT NULL, polpermissive bool NOT NULL,
  polroles oid[] NOT NULL, polqual text, polwithcheck text);

CREATE TABLE pg_catalog.pg_proc (
  oid oid NOT NULL, proname text NOT NULL, pronamespace oid NOT NULL, proowner oid NOT NULL, prolang oid NOT NULL,
  procost float4 NOT NULL, prorows float4 NOT NULL, provariadic oid NOT NULL, prosupport regproc NOT NULL,
  prokind text NOT NULL, prosecdef bool NOT NULL, proleakproof bool NOT NULL, proisstrict bool NOT NULL,
  proretset bool NOT NULL, provolatile text NOT NULL, proparallel text NOT NULL, pronargs int2 NOT NULL,
  pronargdefaults int2 NOT NULL, prorettype oid NOT NULL, proargtypes oidvector NOT NULL, proallargtypes oid[],
  proargmodes text[], proargnames text[], proargdefaults text, protrftypes oid[], prosrc text NOT NULL, probin text,
  prosqlbody text, proconfig text[], proacl text[]);

CREATE TABLE pg_catalog.pg_publication (
  oid oid NOT NULL, pubname text NOT NULL, pubowner oid NOT NULL, puballtables bool NOT NULL, pubinsert bool NOT NULL,
  pubupdate bool NOT NULL, pubdelete bool NOT NULL, pubtruncate bool NOT NULL, pubviaroot bool NOT NULL);

CREATE TABLE pg_catalog.pg_publication_namespace (
  oid oid NOT NULL, pnpubid oid NOT NULL, pnnspid oid NOT NULL);

CREATE TABLE pg_catalog.pg_publication_rel (
  oid oid NOT NULL, prpubid oid NOT NULL, prrelid oid NOT NULL, prqual text, prattrs int2vector);

CREATE TABLE pg_catalog.pg_range (
  rngtypid oid NOT NULL, rngsubtype oid NOT NULL, rngmultitypid oid NOT NULL, rngcollation oid NOT NULL,
  rngsubopc oid NOT NULL, rngcanonical regproc NOT NULL, rngsubdiff regproc NOT NULL);

CREATE TABLE pg_catalog.pg_rewrite (
  oid oid NOT NULL, rulename text NOT NULL, ev_class oid NOT NULL, ev_type text NOT NULL, ev_enabled text NOT NULL,
  is_instead bool NOT NULL, ev_qual text NOT NULL, ev_action text NOT NULL);

CREATE TABLE pg_catalog.pg_roles (
  rolname text, rolsuper bool, rolinherit bool, rolcreaterole bool, rolcreatedb bool, rolcanlogin bool,
  rolreplication bool, rolconnlimit int4, rolpassword text, rolvaliduntil timestamptz, rolbypassrls bool,
  rolconfig text[], oid oid);

CREATE TABLE pg_catalog.pg_sequence (
  seqrelid oid NOT NULL, seqtypid oid NOT NULL, seqstart int8 NOT NULL, seqincrement int8 NOT NULL,
  seqmax int8 NOT NULL, seqmin int8 NOT NULL, seqcache int8 NOT NULL, seqcycle bool NOT NULL);

CREATE TABLE pg_catalog.pg_settings (
  name text, setting text, unit text, category text, short_desc text, extra_desc text, context text, vartype text,
  source text, min_val text, max_val text, enumvals text[], boot_val text, reset_val text, sourcefile text,
  sourceline int4, pending_restart bool);

CREATE TABLE pg_catalog.pg_shdescription (
  objoid oid NOT NULL, classoid oid NOT NULL, description text NOT NULL);

CREATE TABLE pg_catalog.pg_statistic_ext (
  oid oid NOT NULL, stxrelid oid NOT NULL, stxname text NOT NULL, stxnamespace oid NOT NULL, stxowner oid NOT NULL,
  stxstattarget int4 NOT NULL, stxkeys int2vector NOT NULL, stxkind text[] NOT NULL, stxexprs text);

CREATE TABLE pg_catalog.pg_tables (
  schemaname text, tablename text, tableowner text, tablespace text, hasindexes bool, hasrules bool, hastriggers bool,
  rowsecurity bool);

CREATE TABLE pg_catalog.pg_tablespace (
  oid oid NOT NULL, spcname text NOT NULL, spcowner oid NOT NULL, spcacl text[], spcoptions text[]);

CREATE TABLE pg_catalog.pg_trigger (
  oid oid NOT NULL, tgrelid oid NOT NULL, tgparentid oid NOT NULL, tgname text NOT NULL, tgfoid oid NOT NULL,
  tgtype int2 NOT NULL, tgenabled text NOT NULL, tgisinternal bool NOT NULL, tgconstrrelid oid NOT NULL,
  tgconstrindid oid NOT NULL, tgconstraint oid NOT NULL, tgdeferrable bool NOT NULL, tginitdeferred bool NOT NULL,
  tgnargs int2 NOT NULL, tgattr int2vector NOT NULL, tgargs bytea NOT NULL, tgqual text, tgoldtable text,
  tgnewtable text);

CREATE TABLE pg_catalog.pg_type (
  oid oid NOT NULL, typname text NOT NULL, typnamespace oid NOT NULL, typowner oid NOT NULL, typlen int2 NOT NULL,
  typbyval bool NOT NULL, typtype text NOT NULL, typcategory text NOT NULL, typispreferred bool NOT NULL,
  typisdefined bool NOT NULL, typdelim text NOT NULL, typrelid oid NOT NULL, typsubscript regproc NOT NULL,
  typelem oid NOT NULL, typarray oid NOT NULL, typinput regproc NOT NULL, typoutput regproc NOT NULL,
  typreceive regproc NOT NULL, typsend regproc NOT NULL, typmodin regproc NOT NULL, typmodout regproc NOT NULL,
  typanalyze regproc NOT NULL, typalign text NOT NULL, typstorage text NOT NULL, typnotnull bool NOT NULL,
  typbasetype oid NOT NULL, typtypmod int4 NOT NULL, typndims int4 NOT NULL, typcollation oid NOT NULL,
  typdefaultbin text, typdefault text, typacl text[]);

CREATE TABLE pg_catalog.pg_user (
  usename text, usesysid oid, usecreatedb bool, usesuper bool, userepl bool, usebypassrls bool, passwd text,
  valuntil timestamptz, useconfig text[]);

CREATE TABLE pg_catalog.pg_views (
  schemaname text, viewname text, viewowner text, definition text);
