#include "record/runtimes/hotspot_code.h"

#include <string.h>

#include "base/clock.h"

/* Code that has just run is not yet retired, swept and replaced. */
#define FRESH_NS (250 * DW_MILLISECOND_NS)

/* The process may hold anything. A real one has three heaps, and a few hops in a large blob. */
#define MAX_HEAPS 8
#define MAX_HOPS 256
#define MAX_SYMBOL_BYTES 4096
#define FREE_SEGMENT 0xff

enum fact {
	HEAPS,
	HEAP_COUNT,
	HEAP_LIST,
	HEAP_MEMORY,
	HEAP_MAP,
	SEGMENT_BITS,
	SPACE_LOW,
	SPACE_END,
	BLOCK_BYTES,
	BLOCK_IS_USED,
	BLOB_NAME,
	COMPILE_ID,
	METHOD,
	CONST_METHOD,
	POOL,
	NAME_INDEX,
	SIGNATURE_INDEX,
	POOL_BYTES,
	POOL_CLASS,
	CLASS_NAME,
	SYMBOL_LENGTH,
	SYMBOL_TEXT,
	FACT_COUNT
};

static const char *const fact_names[FACT_COUNT] = {
	[HEAPS] = "CodeCache::_heaps",
	[HEAP_COUNT] = "GrowableArrayBase::_len|GenericGrowableArray::_len",
	[HEAP_LIST] = "GrowableArray<int>::_data",
	[HEAP_MEMORY] = "CodeHeap::_memory",
	[HEAP_MAP] = "CodeHeap::_segmap",
	[SEGMENT_BITS] = "CodeHeap::_log2_segment_size",
	[SPACE_LOW] = "VirtualSpace::_low",
	[SPACE_END] = "VirtualSpace::_high_boundary",
	[BLOCK_BYTES] = "HeapBlock",
	[BLOCK_IS_USED] = "HeapBlock::Header::_used",
	[BLOB_NAME] = "CodeBlob::_name",
	[COMPILE_ID] = "nmethod::_compile_id",
	[METHOD] = "nmethod::_method|CompiledMethod::_method",
	[CONST_METHOD] = "Method::_constMethod",
	[POOL] = "ConstMethod::_constants",
	[NAME_INDEX] = "ConstMethod::_name_index",
	[SIGNATURE_INDEX] = "ConstMethod::_signature_index",
	[POOL_BYTES] = "ConstantPool",
	[POOL_CLASS] = "ConstantPool::_pool_holder",
	[CLASS_NAME] = "Klass::_name",
	[SYMBOL_LENGTH] = "Symbol::_length",
	[SYMBOL_TEXT] = "Symbol::_body",
};

/* A byte of `map` for each segment tells how many segments to go back towards its block's first. */
struct heap {
	uint64_t low, end, map;
	unsigned segment_bits;
};

/* What holds a block. */
struct identity {
	uint64_t address, kind;
	uint32_t compile_id;
};

/* Counted. */
struct blob {
	struct identity identity;
	bool is_method;
	uint64_t first_seen_ns, last_seen_ns;
	char *name;
};

struct site {
	struct blob *blob;
	uint32_t generation;
};

struct dw_hotspot_code {
	uint32_t pid;
	uint64_t facts[FACT_COUNT];
	struct heap heaps[MAX_HEAPS];
	GHashTable *blobs, *sites; /* by address */
	bool has_ended;
};

static void clear_blob(void *blob)
{
	g_free(((struct blob *)blob)->name);
}

static void release_blob(void *blob)
{
	g_rc_box_release_full(blob, clear_blob);
}

static void free_site(void *site)
{
	release_blob(((struct site *)site)->blob);
	g_free(site);
}

static uint64_t field(const struct dw_hotspot_code *code, uint64_t object, enum fact fact,
		      size_t size)
{
	return dw_hotspot_number(code->pid, object + code->facts[fact], size);
}

static uint64_t pointer(const struct dw_hotspot_code *code, uint64_t object, enum fact fact)
{
	return field(code, object, fact, sizeof(uint64_t));
}

static void read_heaps(struct dw_hotspot_code *code)
{
	uint64_t array = pointer(code, 0, HEAPS), list = pointer(code, array, HEAP_LIST);
	uint64_t count = field(code, array, HEAP_COUNT, sizeof(int32_t));

	for (uint64_t i = 0; i < MIN(count, MAX_HEAPS); i++) {
		uint64_t heap = dw_hotspot_word(code->pid, list + i * sizeof(uint64_t));

		code->heaps[i] = (struct heap){
			pointer(code, heap + code->facts[HEAP_MEMORY], SPACE_LOW),
			pointer(code, heap + code->facts[HEAP_MEMORY], SPACE_END),
			pointer(code, heap + code->facts[HEAP_MAP], SPACE_LOW),
			field(code, heap, SEGMENT_BITS, 1) % 64,
		};
	}
}

struct dw_hotspot_code *dw_hotspot_code_new(GHashTable *layout, uint32_t pid)
{
	struct dw_hotspot_code code = { pid };

	for (int i = 0; i < FACT_COUNT; i++) {
		if (!dw_hotspot_look_up(layout, fact_names[i], &code.facts[i]))
			return NULL;
	}
	code.blobs = g_hash_table_new_full(NULL, NULL, NULL, release_blob);
	code.sites = g_hash_table_new_full(NULL, NULL, NULL, free_site);
	return g_memdup2(&code, sizeof(code));
}

void dw_hotspot_code_free(struct dw_hotspot_code *code)
{
	if (!code)
		return;
	g_hash_table_unref(code->sites);
	g_hash_table_unref(code->blobs);
	g_free(code);
}

/* Names, as the JVM spells them in a perf map */

static char *read_symbol(const struct dw_hotspot_code *code, uint64_t symbol)
{
	size_t length = field(code, symbol, SYMBOL_LENGTH, sizeof(uint16_t));
	g_autofree char *text = g_malloc0(MIN(length, MAX_SYMBOL_BYTES) + 1);

	dw_hotspot_peek(code->pid, symbol + code->facts[SYMBOL_TEXT], text,
			MIN(length, MAX_SYMBOL_BYTES));
	return g_strdelimit(g_steal_pointer(&text), "/", '.');
}

/* Appends the type that a descriptor starts with, and returns the rest. */
static const char *append_type(GString *text, const char *descriptor)
{
	static const char letters[] = "BCDFIJSZV";
	static const char *const words[] = { "byte", "char",  "double",  "float", "int",
					     "long", "short", "boolean", "void" };
	size_t dimensions = strspn(descriptor, "[");
	const char *at = descriptor + dimensions;
	const char *letter = *at ? strchr(letters, *at) : NULL;
	size_t length = letter ? 0 : strcspn(at, ";");

	if (letter)
		g_string_append(text, words[letter - letters]);
	else if (length)
		g_string_append_len(text, at + 1, (gssize)length - 1);
	while (dimensions--)
		g_string_append(text, "[]");
	return at + length + (at[length] != '\0');
}

static char *read_pooled_symbol(const struct dw_hotspot_code *code, uint64_t method,
				enum fact index)
{
	uint64_t slot = pointer(code, method, POOL) +
			field(code, method, index, sizeof(uint16_t)) * sizeof(uint64_t);

	return read_symbol(code, pointer(code, slot, POOL_BYTES));
}

/* "long Hot.leaf(long)", or NULL. */
static char *name_method(const struct dw_hotspot_code *code, uint64_t blob)
{
	uint64_t method = pointer(code, pointer(code, blob, METHOD), CONST_METHOD);
	uint64_t holder = pointer(code, pointer(code, method, POOL), POOL_CLASS);
	g_autofree char *class = read_symbol(code, pointer(code, holder, CLASS_NAME));
	g_autofree char *name = read_pooled_symbol(code, method, NAME_INDEX);
	g_autofree char *signature = read_pooled_symbol(code, method, SIGNATURE_INDEX);
	const char *end = strchr(signature, ')');
	char *hidden_suffix = g_strrstr(class, "+0x");

	if (!*class || !*name || *signature != '(' || !end)
		return NULL;
	if (hidden_suffix)
		*hidden_suffix = '/';

	GString *text = g_string_new(NULL);

	append_type(text, end + 1);
	g_string_append_printf(text, " %s.%s(", class, name);
	for (const char *at = signature + 1; at < end;) {
		at = append_type(text, at);
		g_string_append(text, at < end ? ", " : "");
	}
	return g_string_free(g_string_append_c(text, ')'), FALSE);
}

/* Blobs */

static const struct heap *heap_of(const struct dw_hotspot_code *code, uint64_t address)
{
	for (const struct heap *heap = code->heaps; heap < code->heaps + MAX_HEAPS; heap++) {
		if (address >= heap->low && address < heap->end)
			return heap;
	}
	return NULL;
}

/* Zeros if the address is in no blob now. */
static struct identity identify(struct dw_hotspot_code *code, uint64_t address)
{
	if (!heap_of(code, address))
		read_heaps(code);

	const struct heap *heap = heap_of(code, address);
	uint64_t segment = heap ? (address - heap->low) >> heap->segment_bits : 0;
	uint8_t hop = FREE_SEGMENT;

	for (int i = 0; heap && i < MAX_HOPS; i++, segment -= hop) {
		if (!dw_hotspot_peek(code->pid, heap->map + segment, &hop, 1))
			hop = FREE_SEGMENT;
		if (!hop || hop == FREE_SEGMENT)
			break;
	}

	uint64_t block = hop ? 0 : heap->low + (segment << heap->segment_bits);
	uint64_t blob = block + code->facts[BLOCK_BYTES];
	struct identity found = { 0 };

	if (block && field(code, block, BLOCK_IS_USED, 1))
		found = (struct identity){ blob, pointer(code, blob, BLOB_NAME),
					   (uint32_t)field(code, blob, COMPILE_ID,
							   sizeof(int32_t)) };
	if (!found.compile_id && !dw_hotspot_peek(code->pid, code->facts[HEAPS], &hop, 1))
		code->has_ended = true;
	return code->has_ended ? (struct identity){ 0 } : found;
}

/* A blob that is no method has other things where the id would be. */
static bool is_same(const struct blob *blob, struct identity now)
{
	return blob->identity.address == now.address && blob->identity.kind == now.kind &&
	       (!blob->is_method || blob->identity.compile_id == now.compile_id);
}

/* Borrowed. NULL if there is none, or it has no name. */
static struct blob *blob_at(struct dw_hotspot_code *code, uint64_t address)
{
	uint64_t now_ns = dw_now_ns();
	struct identity identity = identify(code, address);
	struct blob *blob = g_hash_table_lookup(code->blobs, (void *)identity.address);

	if (!identity.address)
		return NULL;
	if (!blob || !is_same(blob, identity)) {
		struct dw_hotspot_text kind = dw_hotspot_text(code->pid, identity.kind);
		bool is_method = g_str_has_suffix(kind.text, "nmethod");
		g_autofree char *name =
			is_method ? name_method(code, identity.address) : g_strdup(kind.text);

		if (!name || !*name)
			return NULL;
		blob = g_rc_box_new(struct blob);
		*blob = (struct blob){ identity, is_method, dw_now_ns(),
				       .name = g_steal_pointer(&name) };
		g_hash_table_insert(code->blobs, (void *)identity.address, blob);
	}
	blob->last_seen_ns = now_ns;
	return blob;
}

/* Looks again only if the time is later than the last look at what was there. */
static struct site *update_site(struct dw_hotspot_code *code, uint64_t address, uint64_t time_ns)
{
	struct site *site = g_hash_table_lookup(code->sites, (void *)address);

	if (code->has_ended || (site && time_ns <= site->blob->last_seen_ns))
		return site;

	struct blob *blob = blob_at(code, address);

	if (!blob)
		return code->has_ended ? site : NULL;
	if (site && site->blob == blob)
		return site;

	struct site *next = g_new(struct site, 1);

	*next = (struct site){ g_rc_box_acquire(blob), site ? site->generation + 1 : 1 };
	g_hash_table_insert(code->sites, (void *)address, next);
	return next;
}

bool dw_hotspot_code_find(struct dw_hotspot_code *code, uint64_t address, uint64_t time_ns,
			  struct dw_jit_symbol *out)
{
	const struct site *site = update_site(code, address, time_ns);
	const struct blob *blob = site ? site->blob : NULL;

	*out = (struct dw_jit_symbol){ 0 };
	/* The interpreter and the stubs stay to the end. */
	if (blob && (!blob->is_method || (time_ns + FRESH_NS >= blob->first_seen_ns &&
					  time_ns <= blob->last_seen_ns + FRESH_NS)))
		*out = (struct dw_jit_symbol){ blob->name, blob->identity.address,
					       site->generation };
	return out->name || !code->has_ended || time_ns + FRESH_NS < dw_now_ns();
}
