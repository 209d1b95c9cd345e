-- One trial on Pktgen-DPDK 23.06 to 26.x. pktgen.py puts `plan` and events.lua before it.

local COUNTER_PERIOD_MS = 1000
local LINK_WAIT_S = 15
local FORWARDING_TRIES = 3
local UPTIME_STEP_S = 0.01
local POLL_S = 0.00106 -- pktgen.delay(1), with the kernel's timer slack
local BURST_GAP_S = 10e-6
local MAX_BURST = 64

local function uptime_s()
  local file = assert(io.open("/proc/uptime"))
  local seconds = file:read("n")
  file:close()
  return seconds
end

-- The time of the call, to a millisecond. Lua has no finer clock than /proc/uptime, so this counts
-- the way to that one's next step.
local function now_s()
  local first, polls = uptime_s(), 0
  local latest = first
  while latest == first do
    pktgen.delay(1)
    latest, polls = uptime_s(), polls + 1
  end
  return math.max(first, math.min(first + UPTIME_STEP_S, latest - (polls - 0.5) * POLL_S))
end

-- pktgen.delay alone overshoots by several percent.
local function wait_until(time_s)
  while uptime_s() < time_s - UPTIME_STEP_S / 2 do pktgen.delay(1) end
end

local function each(ports, action, ...)
  for _, port in ipairs(ports) do action(tostring(port), ...) end
end

local function info(port)
  return pktgen.portInfo(tostring(port))[port].info
end

-- From 26.02 on, portStats takes one argument and nests the counters, and pktStats is gone.
local function counters(port)
  if pktgen.pktStats then return pktgen.portStats(tostring(port), "port")[port] end
  return pktgen.portStats(tostring(port))[port].curr
end

local function total(name)
  local sum = 0
  for _, port in ipairs(plan.ports) do sum = sum + counters(port)[name] end
  return sum
end

-- Counters are a snapshot that Pktgen takes once a second.
local function await_counters()
  pktgen.delay(2 * COUNTER_PERIOD_MS + 100)
end

local function await_links()
  local deadline_s = uptime_s() + LINK_WAIT_S
  for _, port in ipairs(plan.ports) do
    while not pktgen.linkState(tostring(port))[port]:find("UP") do
      if uptime_s() > deadline_s then
        fail("the link of port " .. port .. " is down", "Check it with `pollbench doctor`.")
      end
      pktgen.delay(100)
    end
  end
end

local function set_frames(stream)
  local port = tostring(stream.port)
  -- Probes and ARP replies take after the single packet, and pacing goes by its size.
  pktgen.set(port, "size", plan.size)
  pktgen.set_proto(port, plan.protocol)
  pktgen.set_mac(port, "dst", stream.ranges.dst_mac.start)
  pktgen.set_ipaddr(port, "src", stream.ranges.src_ip.start .. "/16")
  pktgen.set_ipaddr(port, "dst", stream.ranges.dst_ip.start)
  for field, range in pairs(stream.ranges) do
    for _, key in ipairs({ "start", "min", "max", "inc" }) do
      pktgen.range[field](port, key, range[key])
    end
  end
  pktgen.range.ip_proto(port, plan.protocol)
  pktgen.set_range(port, "on")
  if plan.answer_arp then pktgen.process(port, "on") end
  if info(stream.port).pkt_size ~= plan.size then
    fail("it made frames of " .. info(stream.port).pkt_size .. " bytes, not " .. plan.size,
      "Use another size.")
  end
end

local function set_percent(port, percent)
  pktgen.set(tostring(port), "rate", percent)
  return info(port).tx_debug
end

-- Pktgen takes a percentage of whatever it believes the link's speed to be, so that is asked first.
local function set_rate(port, rate_pps)
  pktgen.set(tostring(port), "count", 0)
  pktgen.set(tostring(port), "txburst", 1)
  local line_pps = set_percent(port, 100).tx_pps
  if plan.line_pps and math.abs(line_pps / plan.line_pps - 1) > 0.001 then
    fail(("port %d has a line rate of %d pps, not %.0f"):format(port, line_pps, plan.line_pps),
      "Set pollbench_line_rate in the inventory to the link's speed.")
  end
  local slow = set_percent(port, 100 * 1000.5 / line_pps)
  local clock_hz = slow.tx_cycles * slow.tx_pps

  local burst = rate_pps and math.min(MAX_BURST, math.ceil(rate_pps * BURST_GAP_S)) or MAX_BURST
  pktgen.set(tostring(port), "txburst", burst)
  rate_pps = math.min(rate_pps or line_pps, line_pps)
  local target_pps = set_percent(port, 100 * (rate_pps + 0.5) / line_pps).tx_pps
  if math.abs(target_pps - rate_pps) > 1 + rate_pps * 0.001 then
    fail(("it aims at %d pps when asked for %.0f"):format(target_pps, rate_pps),
      "Use another release of Pktgen.")
  end
  -- Older releases cut the cycles per frame to a whole number: up to 0.6 % too fast at 10G.
  pktgen.set(tostring(port), "cycles", math.floor(clock_hz * burst / rate_pps + 0.5))
end

local function send_for(seconds)
  each(plan.senders, pktgen.start)
  wait_until(uptime_s() + seconds)
  each(plan.senders, pktgen.stop)
end

-- Starting Pktgen resets the link, and the DUT may take a while to notice that it is back.
local function await_dut()
  for _, port in ipairs(plan.senders) do set_rate(port, 100) end
  for _ = 1, FORWARDING_TRIES do
    send_for(0.05)
    pktgen.delay(COUNTER_PERIOD_MS + 50)
    if total("ipackets") > 0 then return end
  end
end

local function sample_file(port)
  return plan.sample_prefix .. port
end

-- The receiving port needs it as well as the sending one.
local function start_probes()
  for _, port in ipairs(plan.ports) do
    os.remove(sample_file(port))
    pktgen.latency(tostring(port), "rate", plan.probe_interval_us)
    pktgen.latency(tostring(port), "enable")
    pktgen.latsampler_params(tostring(port), "simple", plan.max_samples, 1000000, sample_file(port))
    pktgen.latsampler(tostring(port), "enable")
  end
end

local function read_samples()
  local counts, samples = {}, 0
  for _, port in ipairs(plan.ports) do
    pktgen.latsampler(tostring(port), "disable")
    for line in io.lines(sample_file(port)) do
      local latency_ns = tonumber(line)
      if latency_ns then
        counts[latency_ns], samples = (counts[latency_ns] or 0) + 1, samples + 1
      end
    end
  end
  return count_pairs(counts), samples
end

-- Returns its real length. Later releases build their frames inside `start`, and send after it.
local function run_window()
  each(plan.senders, pktgen.start)
  local start_s = now_s()
  emit("window_start")
  wait_until(start_s + plan.duration_s - plan.tail_s)
  emit("window_end")
  wait_until(start_s + plan.duration_s)
  each(plan.senders, pktgen.stop)
  return now_s() - start_s
end

local function trial()
  await_links()
  pktgen.screen("off")
  for _, stream in ipairs(plan.streams) do set_frames(stream) end
  if #plan.senders > 0 then await_dut() end
  for _, port in ipairs(plan.senders) do set_rate(port, plan.port_rate_pps) end
  -- Its counters cannot tell frames apart, so the warm-up has to drain before the window.
  if plan.warmup_s > 0 then send_for(plan.warmup_s) end
  wait_until(uptime_s() + plan.drain_s)
  each(plan.ports, pktgen.clear)
  if plan.probe_interval_us then start_probes() end

  local values = { window_s = run_window() }
  wait_until(uptime_s() + plan.drain_s)
  await_counters()
  values.sent, values.received = total("opackets"), total("ipackets")
  values.rx_dropped = total("imissed") + total("ierrors") + total("rx_nombuf")
  if #plan.senders > 0 and values.sent == 0 then
    fail("its counters are still zero after sending",
      "Some releases (23.10) do not update them while a script runs. Use another.")
  end
  local result = {
    values = values,
    timestamp_method = "software: Pktgen's timestamp counter, on probe frames, round trip",
    no_latency = plan.no_latency or "no probe came back",
  }
  if plan.probe_interval_us then result.latency_ns, values.probes_timed = read_samples() end
  return result
end

-- After an error that is not caught, Pktgen would wait at its prompt for ever.
report(trial)
pktgen.quit()
