#include "format/avro/schema.h"

#include "support/literal.h"

/* The cases write JSON with ' for ". */
static const char *json_of(struct arena *arena, const char *text) {
    char *json = arena_strdup(arena, text);
    for (char *quote = json; (quote = strchr(quote, '\''));) *quote = '"';
    return json;
}

#define RECORD(fields) "{'type':'record','name':'r','namespace':'n','fields':[" fields "]}"
#define ONE(type) RECORD("{'name':'a','type':" type "}")
#define POINT "{'type':'record','name':'p','fields':[{'name':'x','type':'int'}]}"
#define TWO_POINTS RECORD("{'name':'a','type':" POINT "},{'name':'b','type':'n.p'}")

static void reads_types(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {ONE("['long','null']"), "struct<a: int64>"},
        {ONE("{'type':'string','avro.java.string':'String'}"), "struct<a: string>"},
        {ONE("{'type':'int','logicalType':'date'}"), "struct<a: date>"},
        {ONE("{'type':'long','logicalType':'local-timestamp-millis'}"),
         "struct<a: timestamp(ms,local)>"},
        {ONE("{'type':'bytes','logicalType':'decimal','precision':9}"), "struct<a: decimal(9,0)>"},
        {ONE("{'type':'fixed','name':'f','size':16}"), "struct<a: binary(16)>"},
        {ONE("{'type':'map','values':{'type':'array','items':'float'}}"),
         "struct<a: map<string, list<float>>>"},
        {TWO_POINTS, "struct<a: struct<x: int32>, b: struct<x: int32>>"},
        {ONE("{'type':'enum','name':'e','symbols':['A']}"), "column a has Avro's type enum"},
        {ONE("{'type':'int','logicalType':'time-millis'}"), "column a has Avro's type time-millis"},
        {ONE("['int','string']"), "!column a: a union"},
        {ONE("['null','r']"), "!recursive"},
        {ONE("'null'"), "!type null"},
        {ONE("'integer'"), "!'integer' is not an Avro type"},
        {ONE("{'type':'array'}"), "!a type is missing"},
        {ONE("{'type':'bytes','logicalType':'decimal','precision':39}"), "!decimal(39,0)"},
        {ONE("{'type':'fixed','name':'f','size':4,'logicalType':'decimal','precision':10}"),
         "!4 bytes cannot hold 10 digits"},
        {RECORD("{'name':'a','type':'int'},{'name':'a','type':'int'}"), "!repeated"},
        {"'int'", "!not an Avro record"},
        {"{", "!not JSON"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct field *schema;
        const char *got = NULL;
        lochan_error err;
        lochan_status status =
            avro_schema_parse(bytes_of(json_of(&arena, cases[i][0])), &arena, &schema, &got, &err);
        if (status == LOCHAN_OK && !got) got = arena_strdup(&arena, field_type_name(schema).text);
        literal_check(cases[i][0], cases[i][1], status, &err, got);
    }
    arena_release(&arena);
}

static void names_types_as_spark_does(void **state) {
    (void)state;
    struct arena arena = {0};
    const char *json;
    const struct field *schema =
        literal_type(&arena, "struct<a: list<struct<d: decimal(10,5)!>!>>");
    assert_int_equal(avro_schema_format(schema, "n.r", &arena, &json, NULL), LOCHAN_OK);
    assert_string_equal(
        json, json_of(&arena, RECORD("{'name':'a','type':['null',{'type':'array','items':{'type':"
                                     "'record','name':'a','namespace':'n.r','fields':[{'name':'d',"
                                     "'type':{'type':'fixed','name':'fixed','namespace':'n.r.a.d',"
                                     "'size':5,'logicalType':'decimal','precision':10,'scale':5}}]"
                                     "}}],'default':null}")));
    arena_release(&arena);
}

#define OLD "{'name':'a','type':['int','null'],'doc':'kept','default':7}"
#define NEW(name) "{'name':'" name "','type':['null','string'],'default':null}"

static void revises_without_losing_what_another_writer_said(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {RECORD(OLD), "struct<m: string, a: int32, z: string>",
         RECORD(NEW("m") "," OLD "," NEW("z"))},
        {RECORD(NEW("m") "," OLD), "struct<a: int32>", RECORD(OLD)},
        {ONE(POINT), "struct<a: struct<x: int32!, y: string>!>",
         ONE("{'type':'record','name':'p','fields':[{'name':'x','type':'int'}," NEW("y") "]}")},
        {TWO_POINTS, "struct<a: struct<x: int32!, y: string>!, b: struct<x: int32!>!>", "!share"},
        {RECORD(OLD), "struct<a: int64>",
         RECORD("{'name':'a','type':['long','null'],'doc':'kept','default':7}")},
        {ONE("{'type':'float'}"), "struct<a: double!>", ONE("{'type':'double'}")},
        {RECORD(OLD), "struct<a: string>", "!changes a type"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *json = NULL;
        lochan_error err;
        lochan_status status = avro_schema_revise(
            json_of(&arena, cases[i][0]), literal_type(&arena, cases[i][1]), &arena, &json, &err);
        literal_check(cases[i][1], json_of(&arena, cases[i][2]), status, &err, json);
    }
    arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_types),
        cmocka_unit_test(names_types_as_spark_does),
        cmocka_unit_test(revises_without_losing_what_another_writer_said),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
