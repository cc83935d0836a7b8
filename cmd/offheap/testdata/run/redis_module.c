// A Redis module with one command, LEAK, which loses a block from the server's own allocator.
#include <stddef.h>

typedef int command_function(void *context, void **arguments, int count);

static void *(*allocate)(size_t);
static int (*reply_with_integer)(void *context, long long value);

static int leak_block(void *context, void **arguments, int count) {
	allocate(4000); // @redis.leak
	return reply_with_integer(context, 1);
}

// The first field of context is a function that looks up the others by name.
int RedisModule_OnLoad(void *context, void **arguments, int count) {
	int (*get_function)(const char *name, void *result) = *(void **)context;
	void (*set_attributes)(void *context, const char *name, int version, int api_version);
	int (*create_command)(void *context, const char *name, command_function *, const char *flags, int, int, int);
	get_function("RedisModule_Alloc", &allocate);
	get_function("RedisModule_ReplyWithLongLong", &reply_with_integer);
	get_function("RedisModule_SetModuleAttribs", &set_attributes);
	get_function("RedisModule_CreateCommand", &create_command);
	set_attributes(context, "leaky", 1, 1);
	return create_command(context, "leak", leak_block, "", 0, 0, 0);
}
