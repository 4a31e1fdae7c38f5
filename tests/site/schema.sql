-- As much of a BOINC project's database as a feeder reads, with the stock indexes that it may use.
create table platform (
  id int auto_increment primary key, name varchar(191), user_friendly_name varchar(254),
  create_time int not null, deprecated bool not null);

create table app (
  id int auto_increment primary key, name varchar(191), user_friendly_name varchar(254),
  create_time int not null, deprecated bool not null, beta bool not null, min_version int not null,
  weight double default 1, min_avg_pfc double default 1, target_nresults int not null,
  homogeneous_app_version bool not null, homogeneous_redundancy int not null, host_scale_check bool not null,
  fraction_done_exact bool not null, locality_scheduling int not null, n_size_classes int not null,
  non_cpu_intensive bool not null);

create table app_version (
  id int auto_increment primary key, appid int, platformid int, version_num int, plan_class varchar(128) not null,
  create_time int not null, deprecated bool not null, beta bool not null, xml_doc mediumblob,
  min_core_version int not null, max_core_version int not null, expavg_credit double, expavg_time double,
  pfc_avg double, pfc_n double, pfc_scale double);

create table assignment (
  id int auto_increment primary key, workunitid int, resultid int, target_type int, target_id int, multi int,
  create_time int not null);

create table user (id int primary key, name varchar(254), email_addr varchar(254), authenticator varchar(254));
create table user_submit (user_id int primary key, quota double);
create table batch (id serial primary key, user_id int);
create table host (id int auto_increment primary key, p_fpops double, expavg_credit double);

create table workunit (
  id int auto_increment primary key, name varchar(191), appid int not null, batch int not null, priority int not null,
  xml_doc blob, keywords varchar(254), result_template_file varchar(63), size_class int default -1,
  error_mask int not null, hr_class int not null, transitioner_flags int not null, transition_time int not null,
  rsc_bandwidth_bound double, rsc_disk_bound double, rsc_fpops_bound double, rsc_fpops_est double, rsc_memory_bound double,
  min_quorum int, target_nresults int not null, max_error_results int, max_success_results int, max_total_results int,
  app_version_id int, app_version_num int, assimilate_state int, canonical_credit double, canonical_resultid int,
  create_time int, delay_bound int, file_delete_state int, fileset_id int, need_validate bool, opaque double,
  mod_time timestamp default current_timestamp on update current_timestamp,
  index (batch));

create table result (
  id int auto_increment primary key, name varchar(191), workunitid int not null, appid int not null, batch int not null,
  server_state int not null, outcome int not null, priority int not null, random int not null,
  report_deadline int not null, sent_time int not null, xml_doc_in blob,
  mod_time timestamp default current_timestamp on update current_timestamp,
  index ind_res_st (server_state, priority), index (appid, server_state), index (batch), index (workunitid));
