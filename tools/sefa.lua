-- SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
-- A Wireshark dissector for versions 1 and 2 of the wire format; see docs/protocol.md.

local sefa = Proto("sefa", "Soft-EFA")

local VERSIONS = { true, true }
local DEFAULT_PORT = 4793
local DATA, HELLO, WELCOME = 0, 1, 3
local SEND, WRITE, FAIL = 0, 2, 6
local TYPES = { [0] = "DATA", "HELLO", "CHALLENGE", "WELCOME", "RESET", "NO_LINK", "MISMATCH" }
local KINDS = { [0] = "SEND", "READ", "WRITE", "MORE", "ANSWER", "ABANDON", "FAIL" }
-- From the lowest bit up.
local PACKET_FLAGS = { "source", "confirm", "ack", "ack_now", "probe", "ack_later", "lease" }
local REQUEST_FLAGS = { "immediate", "app_key", "ordered", "unreliable", "unsolicited" }
-- A refusal's status from here up asks for the request again, ORDERED and with the rest as phase.
local WANTS_ORDER = 0x80

local fields, sizes = {}, {}

local function define(name, size, title, display, names)
	local kind = ProtoField["uint" .. 8 * size]
	fields[name], sizes[name] = kind("sefa." .. name, title, display or base.DEC, names), size
end

local function define_flags(name, flags)
	define(name, 1, "Flags", base.HEX)
	for place, flag in ipairs(flags) do
		local full = name .. "." .. flag
		fields[full] = ProtoField.bool("sefa." .. full, flag:upper(), 8, nil, 2 ^ (place - 1))
	end
end

define("version", 1, "Version")
define("type", 1, "Type", base.DEC, TYPES)
define("header_size", 2, "Header size")
define("id", 8, "Connection id", base.HEX)
define("value", 8, "Cookie or sender's id", base.HEX)
define("number", 8, "Packet number")
define("floor", 2, "Floor")
define_flags("flags", PACKET_FLAGS)
define("nr_chunks", 1, "Chunks")
define("source", 8, "Sender's id", base.HEX)
define("give_up", 4, "Sender's give-up time (s)")
define("confirm", 4, "Refusals confirmed before")
define("ack.top", 8, "Top")
define("ack.delay_us", 2, "Delay (us)")
define("ack.marks", 2, "ECN marks")
define("ack.nr_ranges", 1, "Ranges")
define("ack.nr_refusals", 1, "Refusals")
define("ack.gap", 2, "Gap")
define("ack.length", 2, "Acknowledged")
define("refusal.serial", 4, "First serial")
define("refusal.end", 4, "Next serial")
define("refusal.id", 4, "Refused message", base.HEX)
define("refusal.status", 1, "Status")
define("chunk.kind", 1, "Kind", base.DEC, KINDS)
define_flags("chunk.flags", REQUEST_FLAGS)
define("chunk.status", 1, "Status")
define("chunk.length", 2, "Length")
define("chunk.id", 4, "Message", base.HEX)
define("chunk.offset", 4, "Offset")
define("request.length", 4, "Request length")
define("request.qkey", 4, "Qkey", base.HEX)
define("request.dest_qpn", 2, "Destination QP")
define("request.src_qpn", 2, "Source QP")
define("request.address", 8, "Address", base.HEX)
define("request.key", 4, "Key", base.HEX)
define("request.imm", 4, "Immediate", base.HEX)
define("request.key_high", 4, "Key, high half", base.HEX)
define("request.phase", 1, "Phase")
fields.wanted_phase = ProtoField.uint8("sefa.refusal.phase", "Wanted in order, with phase")
fields.stripe = ProtoField.uint8("sefa.stripe", "Stripe")
fields.payload = ProtoField.bytes("sefa.payload", "Payload")
sefa.fields = fields

local malformed =
	ProtoExpert.new("sefa.malformed", "Malformed", expert.group.MALFORMED, expert.severity.ERROR)
sefa.experts = { malformed }
sefa.prefs.port = Pref.uint("UDP port", DEFAULT_PORT, "The module's parameter udp_port")

local function require_that(condition, complaint)
	if not condition then
		error(complaint, 0)
	end
end

-- A cursor is { buffer, at, limit }. Returns the field's value, its item and its bytes.
local function take(cursor, tree, name)
	local size = sizes[name]
	require_that(cursor.at + size <= cursor.limit, "the header ends before " .. name)
	local bytes = cursor.buffer(cursor.at, size)
	cursor.at = cursor.at + size
	return size == 8 and bytes:le_uint64() or bytes:le_uint(), tree:add_le(fields[name], bytes), bytes
end

local function take_all(cursor, tree, ...)
	for _, name in ipairs({ ... }) do
		take(cursor, tree, name)
	end
end

local function take_flags(cursor, tree, name, flags)
	local value, item, bytes = take(cursor, tree, name)
	local set = {}
	for place, flag in ipairs(flags) do
		item:add(fields[name .. "." .. flag], bytes)
		set[flag] = math.floor(value / 2 ^ (place - 1)) % 2 == 1
	end
	return set
end

-- Runs dissect in a subtree that covers what it takes.
local function section(cursor, tree, title, dissect)
	local start = cursor.at
	local subtree = tree:add(cursor.buffer(start, 0), title)
	local summary, result = dissect(cursor, subtree)
	subtree:set_len(cursor.at - start)
	subtree:append_text(": " .. summary)
	return summary, result
end

local function dissect_ack(cursor, tree)
	local summary = "ACK below " .. tostring((take(cursor, tree, "ack.top")))
	take_all(cursor, tree, "ack.delay_us", "ack.marks")
	local ranges = take(cursor, tree, "ack.nr_ranges")
	local refusals = take(cursor, tree, "ack.nr_refusals")
	for _ = 1, ranges do
		take_all(cursor, tree, "ack.gap", "ack.length")
	end
	if refusals > 0 then
		take_all(cursor, tree, "refusal.serial", "refusal.end")
		summary = summary .. ", refusing " .. refusals
	end
	for _ = 1, refusals do
		take(cursor, tree, "refusal.id")
		local status, item, bytes = take(cursor, tree, "refusal.status")
		if status >= WANTS_ORDER then
			item:add(fields.wanted_phase, bytes, status - WANTS_ORDER)
		end
	end
	return summary
end

local function dissect_request(cursor, tree, kind, flags)
	local length = take(cursor, tree, "request.length")
	take(cursor, tree, "request.qkey")
	local destination = take(cursor, tree, "request.dest_qpn")
	local source = take(cursor, tree, "request.src_qpn")
	if kind ~= SEND then
		take_all(cursor, tree, "request.address", "request.key")
	end
	if flags.immediate then
		take(cursor, tree, "request.imm")
	end
	if flags.app_key then
		take(cursor, tree, "request.key_high")
	end
	if flags.ordered then
		take(cursor, tree, "request.phase")
	end
	return string.format(" of %d, QP %d to %d", length, source, destination)
end

local function dissect_chunk(cursor, tree)
	local kind = take(cursor, tree, "chunk.kind")
	require_that(KINDS[kind], "unknown kind of chunk")
	local flags = kind == FAIL and take(cursor, tree, "chunk.status")
		or take_flags(cursor, tree, "chunk.flags", REQUEST_FLAGS)
	local length = take(cursor, tree, "chunk.length")
	take(cursor, tree, "chunk.id")
	local offset = take(cursor, tree, "chunk.offset")
	local summary = string.format("%s %d+%d", KINDS[kind], offset, length)
	return summary .. (kind <= WRITE and dissect_request(cursor, tree, kind, flags) or ""), length
end

local function dissect_data(cursor, tree)
	local words = { "#" .. tostring((take(cursor, tree, "number"))) }
	take(cursor, tree, "floor")
	local flags = take_flags(cursor, tree, "flags", PACKET_FLAGS)
	local chunks = take(cursor, tree, "nr_chunks")
	if flags.source then
		take(cursor, tree, "source")
	end
	if flags.lease then
		take(cursor, tree, "give_up")
	end
	if flags.confirm then
		take(cursor, tree, "confirm")
	end
	if flags.probe then
		table.insert(words, "PROBE")
	end
	if flags.ack then
		table.insert(words, (section(cursor, tree, "Acknowledgement", dissect_ack)))
	end
	local at = cursor.limit
	for _ = 1, chunks do
		local summary, length = section(cursor, tree, "Chunk", dissect_chunk)
		table.insert(words, summary)
		if length > 0 and at + length <= cursor.buffer:len() then
			tree:add(fields.payload, cursor.buffer(at, length))
		end
		at = at + length
	end
	return table.concat(words, "; "), at
end

-- Returns a summary, and the packet's size.
local function dissect_packet(buffer, tree)
	local cursor = { buffer = buffer, at = 0, limit = buffer:len() }
	local version = take(cursor, tree, "version")
	require_that(VERSIONS[version], "unknown version")
	local packet_type = take(cursor, tree, "type")
	require_that(TYPES[packet_type], "unknown type")
	local header_size = take(cursor, tree, "header_size")
	require_that(header_size <= buffer:len(), "the header is longer than the packet")
	cursor.limit = header_size
	local id, _, id_bytes = take(cursor, tree, "id")
	if version > 1 then
		tree:add(fields.stripe, id_bytes, id:rshift(60):tonumber() % 8):set_generated()
	end
	if packet_type == DATA then
		return dissect_data(cursor, tree)
	end
	take(cursor, tree, "value")
	if version > 1 and (packet_type == HELLO or packet_type == WELCOME) then
		take(cursor, tree, "give_up")
	end
	return TYPES[packet_type], cursor.at
end

-- A capture on a host that uses GSO or GRO shows a batch of packets as one datagram.
function sefa.dissector(buffer, info, root)
	local at, count, first = 0, 0, nil
	repeat
		local tree = root:add(sefa, buffer(at))
		local whole, summary, size = pcall(dissect_packet, buffer(at):tvb(), tree)
		if whole and at + size > buffer:reported_len() then
			whole, summary = false, "the payload is cut short"
		end
		count, first = count + 1, first or summary
		if not whole then
			tree:add_proto_expert_info(malformed, summary)
			break
		end
		tree:set_len(math.min(size, buffer:len() - at))
		at = at + size
	until at >= buffer:len()
	info.cols.protocol = "SEFA"
	info.cols.info = first .. (count > 1 and " (first of " .. count .. ")" or "")
end

local ports = DissectorTable.get("udp.port")
local port = DEFAULT_PORT
ports:add(port, sefa)

function sefa.prefs_changed()
	ports:remove(port, sefa)
	port = sefa.prefs.port
	ports:add(port, sefa)
end
