# make             the server, as build/bulkhead
# make MODE=asan   the same under ASan and UBSan, as build/asan/bulkhead
# make install     into PREFIX, below DESTDIR; make deb packages the same
# make bench       races it against DuckDB and ClickHouse; BENCH='weblog 10' picks the workload
# make fuzz        runs each libFuzzer target, or TARGET, for SECONDS
MODE ?= release
OUT := $(if $(filter release,$(MODE)),build,build/$(MODE))

PACKAGES := libuv openssl sqlite3 libxxhash libpcre2-8 libutf8proc liblz4 libzstd zlib jansson inih libcurl expat
FLAGS_release := -O2 -g1
FLAGS_asan := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FLAGS_fuzz := $(FLAGS_asan) -g1 -fsanitize=fuzzer-no-link -Wno-unknown-pragmas
WERROR ?= -Werror
CPPFLAGS += -I. -D_GNU_SOURCE
CFLAGS += -std=c11 -pthread -Wall -Wextra $(WERROR) $(FLAGS_$(MODE))
LDLIBS += -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -lm

# A file named *kernels.c is compiled once per instruction set (sql/kernels/isa.h).
ISAS := base
ifneq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
ISAS += avx2 avx512
CFLAGS += -march=x86-64-v2
ISA_avx2 := -march=x86-64-v3
ISA_avx512 := -march=x86-64-v4 -mavx512vbmi -mavx512vbmi2 -mprefer-vector-width=512
endif
KERNEL_FLAGS_release := -O3 -fno-trapping-math -fno-math-errno

SOURCES := $(shell find $(wildcard sql proto storage fe) -name '*.c')
KERNELS := $(filter %kernels.c,$(SOURCES))
OBJECTS := $(patsubst %.c,$(OUT)/obj/%.o,$(filter-out $(KERNELS),$(SOURCES))) \
           $(foreach isa,$(ISAS),$(KERNELS:%.c=$(OUT)/obj/%.$(isa).o))

# Debian 12 packages llhttp as sources to compile in, and later releases as a library.
ifeq ($(wildcard /usr/include/llhttp.h),)
OBJECTS += $(patsubst %,$(OUT)/obj/llhttp/%.o,api http llhttp)
LLHTTP_FLAGS := -isystem /usr/share/include/llhttp
else
LDLIBS += -lllhttp
endif

UNIT_TESTS := $(patsubst tests/unit/%.c,$(OUT)/unit/%,$(wildcard tests/unit/*_test.c))
TEST_SUPPORT := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/unit/support/*.c tests/fuzz/*target.c))

.PHONY: install deb all unit fuzz bench clean
.SECONDARY:
all: $(OUT)/bulkhead

$(OUT)/bulkhead: $(OUT)/obj/main.o $(OUT)/libbulkhead.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

$(OUT)/libbulkhead.a: $(OBJECTS)
$(OUT)/libsupport.a: $(TEST_SUPPORT)
$(OUT)/%.a:
	@rm -f $@
	@$(AR) rcsT $@ $^

$(OUT)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(OUT)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	$(CC) $(LLHTTP_FLAGS) $(CFLAGS) -w -c $< -o $@

$(OUT)/obj/proto/http/%.o: CPPFLAGS += $(LLHTTP_FLAGS)
$(OUT)/obj/fe/console/console.o: $(wildcard fe/console/assets/*)

define KERNEL_RULE
$(OUT)/obj/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $(KERNEL_FLAGS_$(MODE)) -ffp-contract=off $(ISA_$(1)) -DISA=$(1) -MMD -MP -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(eval $(call KERNEL_RULE,$(isa))))

$(OUT)/unit/%: $(OUT)/obj/tests/unit/%.o $(OUT)/libsupport.a $(OUT)/libbulkhead.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -lcmocka -o $@

unit: $(UNIT_TESTS)
	@failed=0; for test in $^; do $$test || failed=1; done; exit $$failed

$(OUT)/fuzzer: $(OUT)/obj/tests/fuzz/main.o $(OUT)/libsupport.a $(OUT)/libbulkhead.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LDLIBS) -lcmocka -o $@

FUZZ_CC ?= clang-14
SECONDS ?= 60
fuzz:
	$(MAKE) MODE=fuzz CC='$(FUZZ_CC)' build/fuzz/fuzzer
	tests/fuzz/run build/fuzz/fuzzer $(SECONDS) $(TARGET)

BENCH ?= tpch 1
bench: all
	BULKHEAD=$(OUT)/bulkhead tests/bench/run $(BENCH)

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
install: all
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $(OUT)/bulkhead
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/bulkhead" README.md CHANGELOG.md LICENSE
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/bulkhead/docs" docs/*.*
	install -d "$(DESTDIR)$(PREFIX)/share/man/man1" "$(DESTDIR)$(UNITDIR)"
	umask 022 && conf/packaging/manual $(OUT)/bulkhead >"$(DESTDIR)$(PREFIX)/share/man/man1/bulkhead.1"
	set -e; umask 022; for command in fe be; do \
	    sed "s|@COMMAND@|$$command|g; s|@PREFIX@|$(PREFIX)|; s|@SYSCONFDIR@|$(SYSCONFDIR)|" \
	        conf/packaging/bulkhead.service.in >"$(DESTDIR)$(UNITDIR)/bulkhead-$$command.service"; \
	    config="$(DESTDIR)$(SYSCONFDIR)/bulkhead/$$command.conf"; \
	    [ -e "$$config" ] || install -D -m 644 conf/$$command.conf "$$config"; \
	done

DEB_DIR ?= $(OUT)
deb: override DESTDIR = $(DEB_DIR)/deb
deb: override PREFIX = /usr
deb: override UNITDIR = /lib/systemd/system
deb: install
	conf/packaging/deb "$(DESTDIR)" "$(DEB_DIR)"; status=$$?; rm -r "$(DESTDIR)"; exit $$status

clean:
	rm -rf build

-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)
