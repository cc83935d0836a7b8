// The records of loaded modules, by which frames are symbolized even after a module is
// unloaded. The supervisor is notified of each change, so that it can open the module's
// file before that is replaced on disk.
#pragma once

#include "supervisor.h"

static bool is_same_module(const struct module *module, const struct dl_find_object *object) {
	return module && module->start == (u64)object->dlfo_map_start &&
	       memcmp(module->prefix, object->dlfo_map_start, sizeof module->prefix) == 0;
}

// set_module_path stores the absolute form of name, which is empty for the executable.
static void set_module_path(struct module *module, const char *name) {
	long capacity = sizeof module->path - 1, length = 0;
	if (!*name) {
		syscall(SYS_readlink, "/proc/self/exe", module->path, capacity);
		return;
	}
	if (*name != '/')
		length = syscall(SYS_getcwd, module->path, capacity);
	if (length > 0)
		module->path[length - 1] = '/';
	else
		length = 0;
	memcpy(module->path + length, name, strnlen(name, capacity - length));
}

// find_overlapping_module returns the newest record that overlaps object, or NULL.
static struct module *find_overlapping_module(const struct dl_find_object *object) {
	FOR_EACH_RECORD(struct module, module, shim.tables->modules)
		if (module->start < (u64)object->dlfo_map_end && (u64)object->dlfo_map_start < module->end)
			return module;
	return NULL;
}

// add_module_record requires tables_lock, unless the shim is starting.
static void add_module_record(const struct dl_find_object *object) {
	struct module *previous = find_overlapping_module(object);
	if (is_same_module(previous, object))
		return;
	struct module *module = allocate_record(sizeof *module);
	if (!module)
		return;
	module->epoch = previous ? ++shim.epoch : shim.epoch;
	module->start = (u64)object->dlfo_map_start;
	module->end = (u64)object->dlfo_map_end;
	module->bias = object->dlfo_link_map->l_addr;
	memcpy(module->prefix, object->dlfo_map_start, sizeof module->prefix);
	set_module_path(module, object->dlfo_link_map->l_name);
	push_record(&shim.tables->modules, module);
	ADD(shim.tables->module_changes, 1);
}

// get_executable_link_map returns the head of the loader's list of modules.
static struct link_map *get_executable_link_map(void) {
	struct link_map *map = find_link_map(&shim);
	while (map && map->l_prev)
		map = map->l_prev;
	return map;
}

// record_loaded_modules is called while the shim is starting.
static void record_loaded_modules(void) {
	struct dl_find_object object;
	for (struct link_map *map = get_executable_link_map(); map; map = map->l_next)
		if (_dl_find_object(map->l_ld, &object) == 0)
			add_module_record(&object);
}

// record_module records the module of a frame, if it was loaded after the shim started.
static void record_module(const struct dl_find_object *object) {
	if (is_same_module(find_overlapping_module(object), object))
		return;
	lock_tables();
	add_module_record(object);
	unlock_tables();
	if (PRELOADED)
		call_supervisor(NO_DESCRIPTOR);
}

// mark_unloaded_modules is called after dlclose, when the files may be overwritten.
static void mark_unloaded_modules(void) {
	bool changed = false;
	FOR_EACH_RECORD(struct module, module, shim.tables->modules) {
		if (!module->unloaded && !find_link_map((void *)module->start)) {
			module->unloaded = changed = true;
			ADD(shim.tables->module_changes, 1);
		}
	}
	if (PRELOADED && changed)
		call_supervisor(NO_DESCRIPTOR);
}
