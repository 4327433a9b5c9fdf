/* The addresses of remotes, and AWS's configuration. Nothing is sent anywhere. */
#include "tests/unit/fixture.h"

#include "cache/config/address.h"
#include "cache/config/aws.h"

extern char **environ;

TEST(addresses_are_checked) {
    struct strvec good =
                      split("host:1 grpc://h:1/ grpcs://[::1]:2 unix:/s http://h https://h:8/a/b/ "
                            "http://[::1]:80/x http://me:p%40@ss@h/x s3://b s3://b.c/g++/k=v "
                            "file:///a file:/a 'file:///a b' file://localhost/a"),
                  bad = split("grpc://h/x grpc://me@h ftp://h unix:s http:// http://h: http://h:x "
                              "http://h/a/../b http://h/%2e http://h//a http://h?x http://h/#x "
                              "http://me:1/2@h 'http://h|layout=bazel' http://[::1 s3:// s3:///p "
                              "s3://b:1 s3://k:s@b s3://b/.. file://host/a file:/// file:a /a "
                              "file://relative file://localhost/ file:///a%00");
    for (size_t i = 0; i < good.count; i++)
        if (!address_is_valid(good.items[i]))
            fail_msg("%s is refused", good.items[i]);
    for (size_t i = 0; i < bad.count; i++)
        if (address_is_valid(bad.items[i]))
            fail_msg("%s is accepted", bad.items[i]);
}

TEST(a_login_becomes_a_header) {
    static const char *const cases[][2] = {{"http://a:b@h/p", "YTpi"},
                                           {"http://a:bc@h/p", "YTpiYw=="},
                                           {"http://a:b%40@@h/p", "YTpiQEA="},
                                           {"http://token@h/p", "dG9rZW46"},
                                           {"http://a:%zz%@h/p", "YTolenol"}};
    const char *header;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_string_equal(address_take_login(arena, cases[i][0], &header), "http://h/p");
        assert_string_equal(header, arena_concat(arena, "authorization=Basic ", cases[i][1]));
    }
    assert_string_equal(address_take_login(arena, "file:///a@b", &header), "file:///a@b");
    assert_null(header);
}

TEST(only_the_host_ignores_case) {
    assert_string_equal(address_canonical(arena, "https://Host:443/Path/"), "https://host/Path");
    assert_string_equal(address_canonical(arena, "http://h:443"), "http://h:443");
    assert_string_equal(address_canonical(arena, "H:443/"), "grpcs://h");
}

TEST(a_scheme_ignores_case) {
    assert_string_equal(address_with_plain_scheme(arena, "HTTP://Me:Pw@H/P"), "http://Me:Pw@H/P");
    assert_string_equal(address_with_plain_scheme(arena, "File:/A"), "file:/A");
    assert_string_equal(address_with_plain_scheme(arena, "Host:443"), "Host:443");
}

TEST(a_folder_has_a_path) {
    assert_string_equal(address_folder(arena, "file:///a%20b c/100%/%2541//"), "/a b c/100%/%41");
    assert_string_equal(address_folder(arena, "file://localhost/a"), "/a");
}

TEST(a_bucket_has_a_url) {
    assert_string_equal(aws_bucket_url(arena, "s3://team/a+b/", NULL, "eu-west-1"),
                        "https://team.s3.eu-west-1.amazonaws.com/a%2Bb");
    assert_string_equal(aws_bucket_url(arena, "s3://evil.test", NULL, "cn-north-1"),
                        "https://s3.cn-north-1.amazonaws.com.cn/evil.test");
    assert_string_equal(aws_bucket_url(arena, "s3://team/p", "http://h:9000/", "auto"),
                        "http://h:9000/team/p");
}

/* `variables` are all that is set, besides HOME. */
static struct aws_config configured(const char *variables, const char *config, const char *keys) {
    char **outer = environ;
    struct strvec all = split(variables);
    strvec_push(arena, &all, arena_concat(arena, "HOME=", test_directory));
    mkdir(".aws", 0700);
    write_text(".aws/config", config);
    write_text(".aws/credentials", keys);
    environ = strvec_array(arena, all);
    struct aws_config read = aws_config_read(arena, true);
    environ = outer;
    return read;
}

#define KEYS(name) "aws_access_key_id = " name "\naws_secret_access_key = s\n"
#define LONG_NAME "AdministratorAccess-123456789012-of-the-team-in-europe"

TEST(nothing_set_is_anonymous) {
    struct aws_config config = configured("", "", "");
    assert_true(!config.problem && !config.keys.id && !config.process.count && !config.endpoint);
    assert_string_equal(config.region, "us-east-1");
}

TEST(variables_outrank_files) {
    const char *file = "[default]\nregion = file\nendpoint_url = http://file\n" KEYS("config");
    struct aws_config config = configured("", file, "[default]\n" KEYS("keys"));
    assert_string_equal(config.keys.id, "keys");
    assert_string_equal(config.endpoint, "http://file");
    assert_string_equal(configured("AWS_DEFAULT_REGION=b AWS_REGION=", file, "").region, "b");
    config = configured("AWS_ACCESS_KEY_ID=i AWS_SECRET_ACCESS_KEY=s AWS_DEFAULT_REGION=b "
                        "AWS_REGION=a AWS_ENDPOINT_URL=http://all AWS_ENDPOINT_URL_S3=http://s3",
                        file, "[default]\naws_session_token = other\n");
    assert_string_equal(config.keys.id, "i");
    assert_null(config.keys.token);
    assert_string_equal(config.region, "a");
    assert_string_equal(config.endpoint, "http://s3");
}

TEST(a_profile_is_read_as_people_save_it) {
    write_text("other", "\xef\xbb\xbf[profile " LONG_NAME "-1]\r\n"
                        "region = one ; Paris\r\nservices = local\r\nstray line\r\n"
                        "credential_process = \"/my tools/keys\" --for 'a b' c\\ d\r\n"
                        "[profile " LONG_NAME "-2]\r\nregion = two\r\n"
                        "[services local]\r\nsqs =\r\n  endpoint_url = http://sqs\r\n"
                        "s3 =\r\n  endpoint_url = http://s3\r\n"
                        "sts =\r\n  endpoint_url = http://sts\r\n");
    struct aws_config config =
        configured("AWS_CONFIG_FILE=~/other AWS_PROFILE=" LONG_NAME "-1", "", "");
    assert_null(config.problem);
    assert_string_equal(config.region, "one");
    assert_string_equal(config.endpoint, "http://s3");
    assert_string_equal(joined(config.process), "/my tools/keys|--for|a b|c d");
}

TEST(a_profile_may_have_quotes_and_lone_carriage_returns) {
    struct aws_config config =
        configured("",
                   "[default]\rregion = 'one' # Paris\rca_bundle = \"/my certs/ca.pem\"\r"
                   "s3 =\r  endpoint_url = \"http://s3\"\r",
                   "[default]\raws_access_key_id = \"i\"\raws_secret_access_key = 's'\r"
                   "aws_session_token = \"\"\r");
    assert_null(config.problem);
    assert_string_equal(config.region, "one");
    assert_string_equal(config.ca_bundle, "/my certs/ca.pem");
    assert_string_equal(config.endpoint, "http://s3");
    assert_string_equal(config.keys.id, "i");
    assert_string_equal(config.keys.secret, "s");
    assert_null(config.keys.token);
}

TEST(another_services_entries_are_not_for_s3) {
    const char *others = "[default]\nregion = own\n"
                         "dynamodb = ; local\n\n# Why\n  endpoint_url = http://db\n  region = db\n";
    struct aws_config config = configured("", arena_concat(arena, others, KEYS("key")), "");
    assert_null(config.endpoint);
    assert_string_equal(config.region, "own");
    assert_string_equal(config.keys.id, "key");
    config = configured("", arena_concat(arena, others, "s3 =\n\tendpoint_url = http://s3\n"), "");
    assert_string_equal(config.endpoint, "http://s3");
    config = configured("", " [default]\n aws_session_token =\n region = indented\n", "");
    assert_string_equal(config.region, "indented");
}

TEST(variables_are_read_as_people_save_them) {
    struct aws_config config = configured(
        "'AWS_ACCESS_KEY_ID=i\r' 'AWS_SECRET_ACCESS_KEY=s ' 'AWS_ENDPOINT_URL=HTTP://h\r'", "", "");
    assert_string_equal(config.keys.id, "i");
    assert_string_equal(config.keys.secret, "s");
    assert_string_equal(config.endpoint, "http://h");
}

TEST(what_cannot_work_is_named) {
    static const char *const cases[][3] = {
        {"AWS_PROFILE=absent", "", "absent"},
        {"", "[default]\nrole_arn = arn\n" KEYS("other"), "assumes a role"},
        {"", "[default]\nsso_session = team\n", "single sign-on"},
        {"", "[default]\naws_access_key_id = i\n", "needs both"},
        {"AWS_WEB_IDENTITY_TOKEN_FILE=/t", "", "export-credentials"},
        {"AWS_REGION=a.test/", "", "AWS_REGION"},
        {"AWS_ENDPOINT_URL=host:9000", "", "AWS_ENDPOINT_URL"},
        {"", "[default]\nservices = mistyped\n", "[services mistyped]"},
        {"AWS_CONFIG_FILE=utf16", "", "UTF-8"},
        {"AWS_CONFIG_FILE=/", "", "directory"}};
    FILE *utf16 = fopen("utf16", "w");
    assert_true(utf16 && fwrite("\xff\xfe[\0", 4, 1, utf16) && !fclose(utf16));
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *problem = configured(cases[i][0], cases[i][1], "").problem;
        assert_true(problem && strstr(problem, cases[i][2]));
    }
}

MAIN(CASE(addresses_are_checked), CASE(a_login_becomes_a_header), CASE(only_the_host_ignores_case),
     CASE(a_scheme_ignores_case), CASE(a_folder_has_a_path), CASE(a_bucket_has_a_url),
     CASE(nothing_set_is_anonymous), CASE(variables_outrank_files),
     CASE(a_profile_is_read_as_people_save_it),
     CASE(a_profile_may_have_quotes_and_lone_carriage_returns),
     CASE(another_services_entries_are_not_for_s3), CASE(variables_are_read_as_people_save_them),
     CASE(what_cannot_work_is_named))
