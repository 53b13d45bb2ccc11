// A Raspberry Pi Pico on rp2040js, with its USB serial port on a loopback TCP port: node pico.mjs SETTINGS_JSON
// tools/emulator.py starts it, and answers for whatever is wired to its pins.
import fs from 'node:fs';
import net from 'node:net';
import { ConsoleLogger, LogLevel, Simulator, USBCDC } from 'rp2040js';
import { ask, attachAdc, attachI2c, attachOneWire, attachUart } from './wiring.mjs';

const settings = JSON.parse(process.argv[2]);
const FLASH_BASE = 0x10000000;
const SLICE_NANOS = 2e6;
const USB_QUEUE_BYTES = 512;
const DTR_AND_RTS = 3;
const WATCHDOG = 0x40058;
const RING_OSCILLATOR = 0x40060;
const RANDOM_BIT = 0x1c;

// Standard output carries the wiring's questions, and rp2040js warns of every register that it does not model.
console.log = console.error;
console.warn = () => {};

// rp2040js has no flash chip, so the boot ROM's routines for one become breakpoints. Each change goes straight to
// the file: ending this process is a power cut.
function attachFlash(mcu) {
  const file = fs.openSync(settings.flash, 'r+');
  mcu.flash.set(fs.readFileSync(settings.flash));
  const save = (offset, count) => fs.writeSync(file, mcu.flash, offset, count, offset);
  const routines = {
    EX() {},
    RE(offset, count) {
      mcu.flash.fill(0xff, offset, offset + count);
      save(offset, count);
    },
    RP(offset, from, count) {
      for (let i = 0; i < count; i++) mcu.flash[offset + i] &= mcu.readUint8(from + i);
      save(offset, count);
    },
  };
  const names = Object.keys(routines);
  const rom = new DataView(mcu.bootrom.buffer);
  for (let entry = rom.getUint16(0x14, true); rom.getUint16(entry); entry += 4) {
    const index = names.indexOf(String.fromCharCode(rom.getUint8(entry), rom.getUint8(entry + 1)));
    const [breakpoint, thumbReturn] = [0xbe00 + index, 0x4770];
    if (index >= 0) rom.setUint32(rom.getUint16(entry + 2, true) & ~1, (thumbReturn << 16) | breakpoint, true);
  }
  mcu.onBreak = (index) => {
    if (mcu.core.PC >= rom.byteLength) throw new Error(`the firmware crashed at 0x${mcu.core.PC.toString(16)}`);
    routines[names[index]](...mcu.core.registers);
  };
  // BOOTSEL shares the flash's chip select: hold it released.
  mcu.qspi[1].padValue = 0x5a;
  mcu.qspi[1].setInputValue(true);
}

class Pico {
  constructor(resetReason = 0) {
    const mcu = (this.mcu = new Simulator().rp2040);
    mcu.logger = new ConsoleLogger(LogLevel.Error, false);
    mcu.loadBootrom(new Uint32Array(Uint8Array.from(fs.readFileSync(settings.bootrom)).buffer));
    attachFlash(mcu);
    attachAdc(mcu);
    attachI2c(mcu, settings.i2c);
    for (const id of [0, 1]) attachUart(mcu, id, settings.uarts.includes(id));
    for (const pin of settings.wires) attachOneWire(mcu, pin);
    const oscillator = mcu.peripherals[RING_OSCILLATOR];
    oscillator.readUint32 = (offset) => (offset === RANDOM_BIT ? Math.round(Math.random()) : 0xffffffff);
    this.watchdog = mcu.peripherals[WATCHDOG];
    this.watchdog.reason = resetReason;
    this.watchdog.onWatchdogTrigger = () => {
      this.watchdog.alarm.enable = false; // or rp2040js fires it for ever
      this.wantsReset = true;
    };
    this.inbound = [];
    this.outbound = [];
    this.usb = new USBCDC(mcu.usbCtrl);
    this.usb.onSerialData = (bytes) => this.outbound.push(Buffer.from(bytes));
    this.usb.onDeviceConnected = () => (this.enumerated = this.dtr = true);
    mcu.core.PC = FLASH_BASE;
  }

  runUntil(nanos) {
    const { core, clock } = this.mcu;
    const cycle = 1e9 / this.mcu.clkSys;
    while (clock.nanos < nanos && !this.wantsReset) {
      if (core.waiting) clock.tick(Math.min(clock.nanosToNextAlarm || 1e5, SLICE_NANOS));
      else clock.tick(core.executeInstruction() * cycle);
    }
  }

  exchange(host) {
    if (!this.enumerated) return;
    // The firmware learns from DTR whether a program has the port open.
    if (this.dtr !== Boolean(host)) {
      this.dtr = Boolean(host);
      return this.usb.cdcSetControlLineState(host ? DTR_AND_RTS : 0);
    }
    for (const byte of this.inbound.splice(0, USB_QUEUE_BYTES - this.usb.txFIFO.itemCount)) this.usb.sendSerialByte(byte);
    if (this.outbound.length) host?.write(Buffer.concat(this.outbound));
    this.outbound = [];
  }
}

let pico = new Pico();
let host = null;
let slices = 0;
let due = 0;

function slice() {
  pico.runUntil(pico.mcu.clock.nanos + SLICE_NANOS);
  pico.exchange(host);
  if (pico.wantsReset) {
    host?.destroy();
    pico = new Pico(pico.watchdog.reason);
  }
  // This question also ends the process once nobody is left to answer.
  if (slices++ % 50 === 0) ask('tick', pico.mcu.clock.micros, pico.enumerated ?? false);
  // Emulated time may fall behind real time, but never runs ahead of it.
  due = Math.max(due + SLICE_NANOS / 1e6, performance.now() - 10);
  const spare = due - performance.now();
  if (spare >= 1) setTimeout(slice, spare);
  else setImmediate(slice);
}

net
  .createServer({ noDelay: true }, (socket) => {
    host?.destroy();
    host = socket;
    socket.on('data', (bytes) => bytes.forEach((byte) => pico.inbound.push(byte)));
    socket.on('error', () => socket.destroy());
    socket.on('close', () => host === socket && (host = null));
  })
  .listen(settings.port, '127.0.0.1', slice);
